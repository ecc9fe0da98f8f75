"""infra/k8s on a real API server. It validates, admits and authorises, but runs no pod."""

import base64
import copy
import json
import os
import secrets
import shutil
from types import SimpleNamespace

import pytest
from tests.conftest import free_ports, require, serving
from tests.infra.tools import ROOT, attempt, output, rendered

RUNS, SERVICES = "shop", "fmixbert-system"
WORKLOADS = ("StatefulSet", "postgres"), ("Deployment", "mlflow"), ("Deployment", "serving")


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    """After the edit that a user makes."""
    folder = shutil.copytree(ROOT / "infra/k8s", tmp_path_factory.mktemp("site") / "k8s")
    file = folder / "kustomization.yaml"
    file.write_text(file.read_text().replace("RUN_NAMESPACE=kubeflow", f"RUN_NAMESPACE={RUNS}"))
    return rendered(folder)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, manifests):
    for program in ("etcd", "kube-apiserver", "openssl"):
        require(program)
    folder = tmp_path_factory.mktemp("cluster")
    client, peer, port = free_ports(3)
    store, url, token = (
        f"http://127.0.0.1:{client}",
        f"https://127.0.0.1:{port}",
        secrets.token_hex(),
    )
    (folder / "tokens.csv").write_text(f"{token},admin,0,system:masters\n")
    output("openssl", "genrsa", "-out", folder / "sa.key", "2048")
    authority = str(folder / "apiserver.crt")
    config = {
        "clusters": [{"name": "t", "cluster": {"server": url, "certificate-authority": authority}}],
        "users": [{"name": "t", "user": {"token": token}}],
        "contexts": [{"name": "t", "context": {"cluster": "t", "user": "t"}}],
        "current-context": "t",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    variables = {**os.environ, "KUBECONFIG": str(folder / "kubeconfig"), "HOME": str(folder)}
    etcd = [
        *("etcd", "--unsafe-no-fsync", f"--listen-peer-urls=http://127.0.0.1:{peer}"),
        *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
    ]
    server = [
        *("kube-apiserver", f"--etcd-servers={store}", f"--secure-port={port}", "--cert-dir=."),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"),
        *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
        *("--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key"),
        *(f"--service-account-issuer={url}", "--disable-admission-plugins=ServiceAccount"),
    ]

    def kubectl(*arguments, manifests=()):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(manifests)})
        return attempt("kubectl", *arguments, input=listed, env=variables)

    def is_ready():
        kubectl("get", "--raw=/readyz").check_returncode()

    with (
        serving(etcd, tmp_path_factory.mktemp("etcd"), lambda: None),
        serving(server, folder, is_ready),
    ):
        kubectl("create", "namespace", RUNS).check_returncode()
        # The rest needs its namespace even for a dry run, and RBAC must be there to be asked about.
        kinds = "Namespace", "ServiceAccount", "Role", "RoleBinding"
        real = [one for (kind, _), one in manifests.items() if kind in kinds]
        kubectl("apply", "--filename=-", manifests=real).check_returncode()
        yield SimpleNamespace(kubectl=kubectl, variables=variables)


def dry_run(cluster, *manifests):
    # A Deployment whose pods would be refused draws only a warning.
    options = "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-"
    return cluster.kubectl("apply", *options, manifests=manifests)


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


def test_the_server_accepts_every_manifest(cluster, manifests):
    finished = dry_run(cluster, *manifests.values())
    assert finished.returncode == 0
    assert not finished.stderr
    assert finished.stdout.count("(server dry run)") == len(manifests)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"readynessProbe": {}}, "unknown field"),
        ({"securityContext": {"runAsUser": 0}}, 'violate PodSecurity "restricted'),
    ],
)
def test_the_server_refuses_a_bad_one(cluster, manifests, change, complaint):
    spoiled = copy.deepcopy(manifests["Deployment", "serving"])
    pod_of(spoiled)["containers"][0].update(change)
    finished = dry_run(cluster, spoiled)
    assert finished.returncode == 1
    assert complaint in finished.stderr


TASK = (f"--as=system:serviceaccount:{RUNS}:fmixbert",)
SUBMITTER = (f"--as=system:serviceaccount:{RUNS}:fmixbert-submitter",)
CI = "--as=workflow", "--as-group=fmixbert-ci"


@pytest.mark.parametrize(
    ("who", "question", "answer"),
    [
        (TASK, "get secrets/mlpipeline-minio-artifact", "yes"),
        (TASK, "get configmaps/kfp-launcher", "yes"),
        (TASK, "get secrets/fmixbert", "no"),
        (TASK, f"get secrets/passwords --namespace={SERVICES}", "no"),
        (TASK, "create pods", "no"),
        (SUBMITTER, "use serviceaccounts/fmixbert", "yes"),
        (SUBMITTER, "use serviceaccounts/default-editor", "no"),
        (SUBMITTER, "list secrets", "no"),
        (CI, "create serviceaccounts/fmixbert-submitter --subresource=token", "yes"),
        (CI, "create serviceaccounts/fmixbert --subresource=token", "no"),
        (CI, "get secrets/fmixbert-ci", "yes"),
        (CI, "get secrets/fmixbert", "no"),
    ],
)
def test_each_account_can_do_its_job_and_no_more(cluster, who, question, answer):
    asked = cluster.kubectl("auth", "can-i", f"--namespace={RUNS}", *who, *question.split())
    assert asked.stdout.strip() == answer, asked.stderr


@pytest.mark.parametrize(
    ("account", "verb", "group", "resource", "allowed"),
    [
        ("fmixbert", "create", "argoproj.io", "workflowtaskresults", True),
        ("fmixbert", "create", "pipelines.kubeflow.org", "runs", False),
        ("fmixbert-submitter", "create", "pipelines.kubeflow.org", "runs", True),
        ("fmixbert-submitter", "retry", "pipelines.kubeflow.org", "runs", True),
        ("fmixbert-submitter", "terminate", "pipelines.kubeflow.org", "runs", True),
        ("fmixbert-submitter", "readArtifact", "pipelines.kubeflow.org", "runs", True),
        ("fmixbert-submitter", "disable", "pipelines.kubeflow.org", "jobs", True),
        ("fmixbert-submitter", "delete", "pipelines.kubeflow.org", "jobs", True),
        ("fmixbert-submitter", "delete", "pipelines.kubeflow.org", "runs", False),
    ],
)
def test_and_so_for_argo_and_kubeflow(cluster, account, verb, group, resource, allowed):
    """Asked as KFP asks, since `can-i` drops the group of a resource that the server lacks."""
    action = {"namespace": RUNS, "verb": verb, "group": group, "resource": resource}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"user": f"system:serviceaccount:{RUNS}:{account}", "resourceAttributes": action},
    }
    asked = cluster.kubectl("create", "--filename=-", "--output=json", manifests=[review])
    assert json.loads(asked.stdout)["status"]["allowed"] is allowed


def test_passwords_are_drawn_once_and_a_user_s_own_keys_are_kept(cluster, manifests):
    def secret(namespace, name):
        found = cluster.kubectl("get", "secret", name, "--namespace", namespace, "--output=json")
        encoded = json.loads(found.stdout)["data"]
        return {key: base64.b64decode(value).decode() for key, value in encoded.items()}

    def create():
        return attempt(ROOT / "infra/k8s/create-secrets", RUNS, env=cluster.variables)

    own = "secret", "generic", "fmixbert", f"--namespace={RUNS}", "--from-literal=HF_TOKEN=mine"
    cluster.kubectl("create", *own).check_returncode()
    first = create()
    passwords = secret(SERVICES, "passwords")
    token, logins = secret(SERVICES, "serving")["token"], secret(SERVICES, "logins")
    assert first.returncode == 0, first.stderr
    assert create().returncode == 0
    assert len(token) == 48
    assert secret(SERVICES, "serving") == {"token": token}
    assert secret(SERVICES, "passwords") == passwords
    assert secret(SERVICES, "logins") == logins
    drawn = {*passwords.values(), *logins.values()}
    assert len({one for one in drawn if len(one) == 48}) == 8
    assert not any(one in first.stdout + first.stderr for one in drawn)
    for workload in WORKLOADS:
        for variable in pod_of(manifests[workload])["containers"][0]["env"]:
            if needed := variable.get("valueFrom", {}).get("secretKeyRef"):
                assert needed["key"] in secret(SERVICES, needed["name"])
    assert secret(RUNS, "fmixbert-ci") == {"password": logins["ci"]}
    database = f"optuna:{passwords['optuna']}@postgres.{SERVICES}.svc:5432/optuna"
    assert secret(RUNS, "fmixbert") == {
        "HF_TOKEN": "mine",
        "MLFLOW_TRACKING_URI": f"http://mlflow.{SERVICES}.svc:5000",
        "MLFLOW_TRACKING_USERNAME": "tasks",
        "MLFLOW_TRACKING_PASSWORD": logins["tasks"],
        "FMIXBERT_OPTUNA_STORAGE": f"postgresql://{database}",
    }

    elsewhere = json.dumps({"stringData": {"MLFLOW_TRACKING_URI": "http://own"}})
    cluster.kubectl("patch", "secret", "fmixbert", f"--namespace={RUNS}", f"--patch={elsewhere}")
    assert "conflict" in create().stderr
    assert secret(RUNS, "fmixbert")["MLFLOW_TRACKING_URI"] == "http://own"


def test_nothing_is_exposed_and_no_secret_is_committed(manifests):
    assert not {kind for kind, _ in manifests} & {"Secret", "Ingress", "ClusterRoleBinding"}
    types = [one["spec"].get("type") for one in manifests.values() if one["kind"] == "Service"]
    assert types == [None] * 3


def selects(selector, labels):
    wanted = {key: [value] for key, value in selector.get("matchLabels", {}).items()}
    wanted |= {one["key"]: one["values"] for one in selector.get("matchExpressions", ())}
    return all(labels.get(key) in values for key, values in wanted.items())


def test_the_policies_admit_only_these_callers(manifests):
    """Read as a network plugin would read them, since none runs here."""

    def pod(namespace, labels, space=None):
        space = {"kubernetes.io/metadata.name": namespace, **(space or {})}
        return SimpleNamespace(namespace=namespace, labels=labels, space=space)

    def is_peer(peer, policy, other):
        if "namespaceSelector" in peer:
            is_there = selects(peer["namespaceSelector"], other.space)
        else:
            is_there = "podSelector" in peer and other.namespace == policy["metadata"]["namespace"]
        return is_there and selects(peer.get("podSelector", {}), other.labels)

    def allows(own, direction, side, other, port):
        applying = [
            policy
            for (kind, _), policy in manifests.items()
            if kind == "NetworkPolicy"
            and policy["metadata"]["namespace"] == own.namespace
            and selects(policy["spec"]["podSelector"], own.labels)
            and direction.title() in policy["spec"]["policyTypes"]
        ]
        return not applying or any(
            port in [one["port"] for one in rule["ports"]]
            and (side not in rule or any(is_peer(peer, policy, other) for peer in rule[side]))
            for policy in applying
            for rule in policy["spec"].get(direction, ())
        )

    task = {"app.kubernetes.io/part-of": "fmixbert"}
    backup = manifests["CronJob", "backup"]["spec"]["jobTemplate"]["spec"]
    pods = {
        name: pod(SERVICES, manifests[kind, name]["spec"]["template"]["metadata"]["labels"])
        for kind, name in WORKLOADS
    } | {
        "backup": pod(SERVICES, backup["template"]["metadata"]["labels"]),
        "task": pod(RUNS, task),
        "notebook": pod(RUNS, {}),
        "another team's task": pod("other", task),
        "runner": pod("ci", {}, {"fmixbert/mlflow-client": "true"}),
        "storefront": pod("web", {}, {"fmixbert/serving-client": "true"}),
    }
    ports = {name: manifests["Service", name]["spec"]["ports"][0]["port"] for _, name in WORKLOADS}
    callers = {
        name: {
            caller
            for caller, source in pods.items()
            if allows(source, "egress", "to", pods[name], port)
            and allows(pods[name], "ingress", "from", source, port)
        }
        for name, port in {**ports, "task": 29500}.items()
    }
    assert callers == {
        "postgres": {"mlflow", "backup", "task"},
        "mlflow": {"serving", "task", "runner"},
        "serving": {"storefront"},
        "task": set(),
    }
