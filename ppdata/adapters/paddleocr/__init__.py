"""Running inside a checkout, which is a user's copy of PaddleOCR, and keeping the changes that the user made to it."""
