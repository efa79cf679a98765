"""The asyncio client. Results and exceptions are those of `baton`.

    async with baton.aio.Client("127.0.0.1:7420") as db:
        await db.put("stock/42", "100")
"""

from .admin import Admin
from .client import Client
from .history import History
from .lease import Lease
from .lock import Lock
from .scan import Scan
from .transaction import Transaction
from .watch import Watch

__all__ = ["Admin", "Client", "History", "Lease", "Lock", "Scan", "Transaction", "Watch"]
