"""A rank that sends a real PMIx client's half of the handshake, and is gone before the server answers."""
import os
import socket
import subprocess
import sys

place = os.environ["PMIX_SERVER_URI4"].rpartition("//")[2]
with socket.create_server(("127.0.0.1", 0)) as listener:
    detour = f"127.0.0.1:{listener.getsockname()[1]}"
    environment = {name: value.replace(place, detour) for name, value in os.environ.items()}
    client = subprocess.Popen(sys.argv[1:], env=environment)
    with listener.accept()[0] as connection:
        handshake = connection.recv(1 << 16)
        client.kill()
        client.wait()

for _ in range(50):
    with socket.create_connection(("127.0.0.1", int(place.partition(":")[2]))) as connection:
        # The handshake leaves only with the close.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        connection.sendall(handshake)
sys.exit(3)
