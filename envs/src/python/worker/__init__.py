"""The Python side of the bridge. The program carries these modules as text, and `boot.py` loads them."""
