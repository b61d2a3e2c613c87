"""What every other folder uses: errors, settings, the registry, random keys, limits, files and logging."""
