"""As much of Shuffle as it takes to run the generated app and its workflow."""

import json
import shutil
import subprocess
import sys
import zipfile

import yaml

from stand_ins import Reply, environment

FILE_ID = "file_1"
PICKLE = b"\x80\x02cos\ngetcwd\n)R."


class Shuffle:
    """The generated app under the real SDK, with a stand-in for Shuffle's backend."""

    def __init__(self, connector, folder, serve, hot_load=False):
        self.connector = connector
        if hot_load:
            [app] = (connector.playbook / "sentinelsandbox").iterdir()
            shutil.copytree(app, folder, dirs_exist_ok=True)
        else:
            # An upload holds the app's files at its root.
            zipfile.ZipFile(connector.playbook / "sentinelsandbox.zip").extractall(folder)
        self.app, self.api = folder, yaml.safe_load((folder / "api.yaml").read_text())
        self.workflow = json.loads((connector.playbook / "workflow.json").read_text())
        self.nodes = {action["label"]: action for action in self.workflow["actions"]}
        self.execution = {}
        self.backend = serve(self.answer)

    def answer(self, request):
        if request.path == "/api/v1/streams/results":
            return Reply(200, self.execution)
        if request.path.startswith("/api/v1/files/"):
            return self.file(*request.path.split("/")[4:])
        self.execution["results"].append(request.json())
        return Reply(200, {"success": True})

    def file(self, file_id, part=None):
        if file_id != FILE_ID:
            return Reply(404)
        return Reply(200, PICKLE if part == "content" else {"filename": '{{ 7 }}"\r\n.pkl'})

    def run(self, action, *command):
        variables = environment(
            ACTION=json.dumps(action),
            AUTHORIZATION="execution-key",
            EXECUTIONID=self.execution["execution_id"],
            BASE_URL=self.backend.url,
            CALLBACK_URL=self.backend.url,
        )
        subprocess.run([sys.executable, *command], cwd=self.app / "src", env=variables, check=True, timeout=50)
        return self.execution["results"][-1]

    def authentication(self, typed):
        """What the form saves. It refuses an empty field that has no default, whatever `required` says."""
        fields = self.api["authentication"]["parameters"]
        saved = {field["name"]: typed.get(field["name"]) or field.get("value") for field in fields}
        assert all(saved.values()), f"the form refuses an empty field: {saved}"
        return saved

    def act(self, action, **values):
        """Runs one of our actions, with every parameter that api.yaml gives it."""
        assert (action["app_name"], action["app_version"]) == (self.api["name"], self.api["app_version"])
        [declared] = [declared for declared in self.api["actions"] if declared["name"] == action["name"]]
        values = {p["name"]: p["value"] for p in action["parameters"]} | {"secret": self.connector.secret} | values
        values |= self.authentication(values)
        parameters = self.api["authentication"]["parameters"] + declared["parameters"]
        parameters = [p | {"value": values[p["name"]], "variant": "STATIC_VALUE", "options": None} for p in parameters]
        result = self.run(action | {"parameters": parameters}, "app.py")
        assert result["status"] == "SUCCESS", result["result"]
        return json.loads(result["result"])

    def start(self, alert, **values):
        self.execution = {
            "execution_id": "e1",
            "start": self.workflow["start"],
            "execution_argument": alert if isinstance(alert, str) else json.dumps(alert),
            "results": [],
            "execution_variables": [],
            "workflow": self.workflow | {"execution_org": {"id": "o1"}},
        }
        return self.act(self.nodes["verify"], **values)

    def branches_taken(self):
        """The SDK judges the branch conditions. Shuffle Tools comes only with Shuffle, so its echo is supplied."""
        tools = (
            "import shuffle_sdk as s; type('Tools', (s.AppBase,), {'repeat_back_to_me': lambda _, call: call}).run()"
        )
        results = {label: self.run(self.nodes[label], "-c", tools) for label in ("needs_analyst", "not_reproduced")}
        return {label: result["result"] for label, result in results.items() if result["status"] != "SKIPPED"}
