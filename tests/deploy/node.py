"""A stand-in for a kubelet and the cluster's DNS. All of its pods share 127.0.0.1."""

import socketserver
import ssl
import struct
import threading
import urllib.request
from contextlib import ExitStack

from chart import secret_data
from cluster import eventually
from containers import Container

ADDRESS_RECORD, ANSWER, NO_SUCH_NAME = 1, 0x8580, 3


class NameHandler(socketserver.BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        labels, end = [], 12
        while length := query[end]:
            labels.append(query[end + 1 : end + 1 + length].decode().lower())
            end += 1 + length
        known = ".".join(labels) in self.server.names
        found = known and struct.unpack_from("!H", query, end + 1) == (ADDRESS_RECORD,)
        header = struct.pack("!5H", ANSWER | (0 if known else NO_SUCH_NAME), 1, found, 0, 0)
        record = struct.pack("!3HIH4B", 0xC00C, ADDRESS_RECORD, 1, 5, 4, 127, 0, 0, 1)
        reply = query[:2] + header + query[12 : end + 5] + (record if found else b"")
        connection.sendto(reply, self.client_address)


class Node(ExitStack):
    def __init__(self, folder, services):
        super().__init__()
        self._folder = folder
        dns = self.enter_context(socketserver.UDPServer(("127.0.0.1", 53), NameHandler))
        dns.names = {
            "{name}.{namespace}.svc.cluster.local".format(**s["metadata"]) for s in services
        }
        threading.Thread(target=dns.serve_forever).start()
        self.callback(dns.shutdown)

    def prepare(self, namespace, pod, image):
        """The pod's one container, with its user, variables, volumes and CPU limit."""
        (spec,) = pod["spec"]["containers"]
        security = pod["spec"]["securityContext"]
        container = Container(image, self._folder / pod["metadata"]["name"])
        container.user = "{runAsUser}:{runAsGroup}".format(**security)
        search = f"{namespace.name}.svc.cluster.local svc.cluster.local cluster.local"
        container.write(
            "/etc/resolv.conf", f"nameserver 127.0.0.1\nsearch {search}\noptions ndots:5\n"
        )
        container.write("/etc/hosts", "127.0.0.1 localhost\n")
        if cpus := spec["resources"].get("limits", {}).get("cpu"):
            container.write("/sys/fs/cgroup/cpu.max", f"{int(cpus) * 100_000} 100000\n")
        for variable in spec.get("env", []):
            container.environment[variable["name"]] = value_of(variable, namespace, pod)
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        for mount in spec["volumeMounts"]:
            volume, path, group = volumes[mount["name"]], mount["mountPath"], security["fsGroup"]
            if "emptyDir" in volume:
                container.add_empty_dir(path, group)
                continue
            mode = (volume.get("secret") or volume["projected"])["defaultMode"]
            for name, text in files_of(volume, namespace).items():
                container.write(f"{path}/{name}", text, mode, group)
        return container

    def start(self, namespace, pod, image):
        """Returns the process once the pod's HTTP probes pass."""
        (spec,) = pod["spec"]["containers"]
        container = self.prepare(namespace, pod, image)
        command = (spec.get("command") or image.config["Entrypoint"]) + spec.get("args", [])
        process = self.enter_context(container.start(*command))
        self.callback(process.kill)
        self.callback(lambda: print(container.log.read_text()))
        ports = {port["name"]: port["containerPort"] for port in spec["ports"]}

        def probe(get):
            assert process.poll() is None, container.log.read_text()
            url = f"{get['scheme']}://127.0.0.1:{ports[get['port']]}{get['path']}"
            # The kubelet checks no certificate and shows no token.
            urllib.request.urlopen(url, context=ssl._create_unverified_context()).close()

        for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
            if get := spec.get(kind, {}).get("httpGet"):
                eventually(lambda get=get: probe(get), OSError, seconds=60)
        return process


def value_of(variable, namespace, pod):
    match variable:
        case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
            return secret_data(namespace.get("secret", name))[key]
        case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
            part, key, _ = path.split("'")
            return pod["metadata"][part.removeprefix("metadata.").removesuffix("[")][key]
    return variable["value"]


def files_of(volume, namespace):
    if "secret" in volume:
        return secret_data(namespace.get("secret", volume["secret"]["secretName"]))
    return {
        item["path"]: secret_data(namespace.get("secret", source["secret"]["name"]))[item["key"]]
        for source in volume["projected"]["sources"]
        for item in source["secret"]["items"]
    }
