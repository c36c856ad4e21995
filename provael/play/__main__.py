import atexit
import gc
import sys
from multiprocessing.connection import Connection

if __name__ == "__main__":
    gc.disable()  # Imports make millions of objects that last. `serve` enables it after them.
    from provael.play.worker import serve
    from provael.support.exiting import skip_last_collection

    atexit.register(skip_last_collection)
    serve(Connection(int(sys.argv[1])))
