"""einops: rearranging arrays by a pattern."""
