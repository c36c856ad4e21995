import sys
from multiprocessing.connection import Connection

from provael.play.worker import serve

if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
