"""A stand-in for Kubeflow Pipelines' API server, which holds requests to the API's own models.

tests/cluster runs against real ones.
"""

import base64
import json
import re
import threading
import uuid
from collections import defaultdict

import flask
import kfp_server_api as api
import yaml
from google.protobuf.json_format import ParseDict
from kfp.kubernetes.kubernetes_executor_config_pb2 import KubernetesExecutorConfig
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineSpec, PlatformSpec
from tests.workflows import Look
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

_TEXT = {"Content-Type": "text/plain"}
_MODELS = {
    "experiments": "V2beta1Experiment",
    "pipelines": "V2beta1Pipeline",
    "pipeline_versions": "V2beta1PipelineVersion",
    "runs": "V2beta1Run",
    "recurring_runs": "V2beta1RecurringRun",
}


def check(value, kind):
    """Fail unless this is JSON for the API's type of that name."""
    if items := re.fullmatch(r"list\[(.+)]|dict\(str, (.+)\)", kind):
        for one in value if items[1] else value.values():
            check(one, items[1] or items[2])
    elif (model := getattr(api, kind, None)) is None:
        plain = {"bool": bool, "int": int, "object": object, "str": (str, int)}  # int64 is "str"
        assert isinstance(value, plain[kind]), (value, kind)
    elif hasattr(model, "allowable_values"):
        assert value in model.allowable_values, (value, kind)
    else:
        kinds = {model.attribute_map[name]: one for name, one in model.openapi_types.items()}
        for key, one in value.items():
            check(one, kinds[key])


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class StandIn:
    """With a `token`, it is a Kubeflow for several users, of whom this one has "team"."""

    def __init__(self):
        self.token = None
        self.stored = defaultdict(list)
        self.specs = {}  # by version
        self.deadline = None  # of the last upload
        self.faults = []  # of the client, or of a test's `execute`
        self.requests = []
        self.intercept = lambda request: None  # may answer in the API's place
        self.execute = None  # (spec, parameters), to run what is submitted
        self.release = "2.17.0"
        self.looks = [Look("SUCCEEDED")]  # otherwise, what each look at a run finds in turn
        self.after_retry = []  # the looks that each retry leads to
        self._look = None
        self._server = make_server("127.0.0.1", 0, self._app(), True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.port}/pipeline"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()

    def _app(self):
        app = flask.Flask(__name__)
        routes = {
            "GET healthz": lambda: {"multi_user": bool(self.token), "tag_name": self.release},
            "GET experiments": lambda: self._list("experiments", namespace=self._namespace()),
            "POST experiments": self._create_experiment,
            "GET pipelines": lambda: self._list("pipelines", namespace=self._namespace()),
            "POST pipelines/upload": self._upload,
            "POST pipelines/upload_version": self._upload_version,
            "GET pipelines/<pipeline_id>/versions": lambda **x: self._list(
                "pipeline_versions", **x
            ),
            "POST runs": self._create_run,
            "GET runs": lambda: self._list("runs"),
            "GET runs/<run_id>": self._get_run,
            "POST runs/<run_id>:retry": self._retry,
            "POST runs/<run_id>:terminate": lambda run_id: {},
            "GET /v1beta1/runs/<run_id>": lambda run_id: self._look.manifest(),
            "GET /v1alpha1/runs/<run_id>/nodes/<pod>/log": self._live_log,
            "GET runs/<run_id>/nodes/<node>/artifacts/main-logs:read": self._archived_log,
            "POST recurringruns/<recurring_run_id>:disable": self._disable_recurring,
            "GET recurringruns": self._list_recurring,
            "POST recurringruns": self._create_recurring,
            "DELETE recurringruns/<recurring_run_id>": self._delete_recurring,
        }
        for route, view in routes.items():
            method, path = route.split()
            path = path if path.startswith("/") else f"/v2beta1/{path}"
            app.add_url_rule(f"/pipeline/apis{path}", route, view, methods=[method])
        app.before_request(self._admit)
        app.register_error_handler(Exception, self._fault)
        return app

    def _admit(self):
        request = flask.request
        self.requests.append(f"{request.method} {request.full_path}")
        if answer := self.intercept(request):
            return answer
        is_open = not self.token or request.path.endswith("healthz")
        if not is_open and request.headers.get("Authorization") != f"Bearer {self.token}":
            return {"code": 16, "message": "token has expired"}, 401
        return None

    def _fault(self, error):
        if isinstance(error, HTTPException):
            return error
        self.faults.append(error)
        return {"message": repr(error)}, 400

    def _namespace(self, given=None):
        namespace = given or flask.request.args.get("namespace") or ""
        if self.token and namespace != "team":
            _refuse(403, f"not authorized in the namespace {namespace!r}")
        return namespace if self.token else ""

    def _add(self, kind, **fields):
        fields[f"{kind[:-1]}_id"] = str(uuid.uuid4())
        check(fields, _MODELS[kind])
        self.stored[kind].append(fields)
        return fields

    def _find(self, kind, **wanted):
        return [one for one in self.stored[kind] if wanted.items() <= one.items()]

    def _list(self, kind, **wanted):
        for predicate in json.loads(flask.request.args.get("filter", "{}")).get("predicates", ()):
            assert predicate["operation"] in (1, "EQUALS")
            wanted[predicate["key"]] = predicate["stringValue"]
        key = "recurringRuns" if kind == "recurring_runs" else kind
        return {key: found} if (found := self._find(kind, **wanted)) else {}

    def _add_named(self, kind, name, **scope):
        if self._find(kind, display_name=name, **scope):
            _refuse(409, f"The name {name} already exists")
        return self._add(kind, display_name=name, **scope)

    def _create_experiment(self):
        check(body := flask.request.json, "V2beta1Experiment")
        namespace = self._namespace(body.get("namespace"))
        return self._add_named("experiments", body["display_name"], namespace=namespace)

    def _upload(self):
        name = flask.request.args["name"]
        pipeline = self._add_named("pipelines", name, namespace=self._namespace())
        self._upload_version(pipeline["pipeline_id"])
        return pipeline

    def _upload_version(self, pipeline_id=None):
        pipeline_id = pipeline_id or flask.request.args["pipelineid"]
        assert self._find("pipelines", pipeline_id=pipeline_id)
        pipeline, platform = yaml.safe_load_all(flask.request.files["uploadfile"].read())
        config = ParseDict(platform, PlatformSpec()).platforms["kubernetes"].pipelineConfig
        self.deadline = config.active_deadline_seconds
        for pod in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values():
            ParseDict(pod, KubernetesExecutorConfig())
        name = flask.request.args["name"]
        version = self._add_named("pipeline_versions", name, pipeline_id=pipeline_id)
        self.specs[version["pipeline_version_id"]] = ParseDict(pipeline, PipelineSpec())
        return version

    def parameters(self, run):
        """Those that a run or a recurring run gives, over its pipeline's defaults."""
        declared = self.spec(run).root.input_definitions.parameters
        given = run["runtime_config"]["parameters"]
        assert set(given) <= set(declared)
        assert all(one.is_optional or name in given for name, one in declared.items())
        return {name: one.default_value.string_value for name, one in declared.items()} | given

    def spec(self, run):
        return self.specs[run["pipeline_version_reference"]["pipeline_version_id"]]

    def _checked_run(self, kind):
        check(body := flask.request.json, _MODELS[kind])
        assert self._find("experiments", experiment_id=body["experiment_id"])
        assert self._find("pipeline_versions", **body["pipeline_version_reference"])
        self.parameters(body)
        return body

    def _create_run(self):
        run = self._add("runs", **self._checked_run("runs"), state="PENDING")
        if self.execute:
            threading.Thread(target=self._execute, args=[self.execute, run], daemon=True).start()
        return run

    def _execute(self, execute, run):
        run["state"] = "RUNNING"
        try:
            execute(self.spec(run), self.parameters(run))
        except RuntimeError:
            run["state"] = "FAILED"
        except Exception as error:
            self.faults.append(error)
            run["state"] = "FAILED"
        else:
            run["state"] = "SUCCEEDED"

    def _get_run(self, run_id):
        (run,) = self._find("runs", run_id=run_id) or _refuse(404, "no such run")
        if self.execute:
            self._look = Look(run["state"])
        else:
            self._look = self.looks.pop(0) if len(self.looks) > 1 else self.looks[0]
        run.update(self._look.fields, state=self._look.state)
        check(run, "V2beta1Run")
        return run

    def _live_log(self, run_id, pod):
        if not self.token:
            return json.dumps({"error_message": "Failed to read logs"}), _TEXT
        return self._look.log(pod), _TEXT

    def _archived_log(self, run_id, node):
        return {"data": base64.b64encode(self._look.log(node).encode()).decode()}

    def _retry(self, run_id):
        assert self._look.state == "FAILED"
        self.looks = self.after_retry.pop(0)
        return {}

    def calls(self, action):
        return sum(f":{action}" in request for request in self.requests)

    def _list_recurring(self):
        return self._list("recurring_runs", experiment_id=flask.request.args["experiment_id"])

    def _create_recurring(self):
        body = self._checked_run("recurring_runs")
        if not self.token and body.get("namespace"):
            _refuse(400, f"The experiment belongs to namespace '' instead of {body['namespace']!r}")
        assert len(body["trigger"]["cron_schedule"]["cron"].split()) == 6
        return self._add("recurring_runs", **body, status=f"{body['mode']}D")

    def _disable_recurring(self, **wanted):
        (recurring,) = self._find("recurring_runs", **wanted)
        recurring["status"] = "DISABLED"
        return {}

    def _delete_recurring(self, **wanted):
        assert self.release >= "2.16" or "propagation_policy" not in flask.request.args
        self.stored["recurring_runs"].remove(*self._find("recurring_runs", **wanted))
        return {}


def _refuse(status, message):
    flask.abort(flask.make_response({"message": message}, status))
