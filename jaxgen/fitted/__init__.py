"""What `fit` returns, and how it is scored and saved."""
