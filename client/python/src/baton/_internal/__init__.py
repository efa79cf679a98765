"""What the blocking and the asyncio client share. None of it is public."""
