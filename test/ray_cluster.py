"""A Ray cluster of two nodes on loopback, until standard input ends. Any line there loses a node.

Each node keeps its temporary files in a folder of its own, under the working one.
"""

import sys
from pathlib import Path

from ray.cluster_utils import Cluster


def add_node(cluster, name, **options):
    (disk := Path(name).absolute()).mkdir()
    return cluster.add_node(node_ip_address="127.0.0.1", env_vars={"TMPDIR": str(disk)}, **options)


if __name__ == "__main__":
    cluster, (port, client_port) = Cluster(), map(int, sys.argv[1:])
    ports = {"gcs_server_port": port, "ray_client_server_port": client_port}
    add_node(cluster, "head", include_dashboard=False, **ports)
    worker = add_node(cluster, "worker")
    print("the cluster is up", flush=True)
    for _ in sys.stdin:
        cluster.remove_node(worker, allow_graceful=False)
    cluster.shutdown()
