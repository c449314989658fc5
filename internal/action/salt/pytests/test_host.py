"""Tests of the modules that run on hosts."""

import json
import types
from unittest import mock

from support import Case, CommandExecutionError, SaltInvocationError


class Guard(Case):
    def setUp(self):
        super().setUp()
        self.guard = self.load(
            "host/pillar/bridge_guard.py",
            __opts__={"bridge": {"grains": {"cloud": None}}},
            MINION_ID=self.write("minion_id", "old\n"),
            _stop=mock.Mock(),
        )

    def check(self, own, grains, locked=True):
        self.notes.own_config = own
        assumed = {
            "trusted": ["os", "site"],
            "accepted": '{"os": "Debian"}',
            "untrusted": ["role"],
            "allowed": {"pillarenv": "base"},
        }
        self.guard._check_pillar({**assumed, "locked": locked}, grains)

    def test_salt_stops_if_a_master_would_give_another_pillar(self):
        for own, grains, stops in [
            ({}, {"os": "Debian", "site": "unread"}, False),
            ({"pillarenv": "base"}, {"os": "Debian"}, False),
            ({"pillarenv": "dev"}, {"os": "Debian"}, True),
            ({}, {"os": "Debian", "role": "db"}, True),
            ({}, {"os": "Ubuntu"}, True),
            ({}, {}, True),
        ]:
            with self.subTest(own=own, grains=grains):
                self.guard._stop.reset_mock()
                self.check(own, grains)
                self.assertEqual(self.guard._stop.called, stops)

    def test_a_changed_grain_stops_no_call_that_applies_no_states(self):
        self.check({}, {"os": "Ubuntu"}, locked=False)
        self.guard._stop.assert_not_called()

    def test_once_states_run_it_halts_so_that_their_results_are_kept(self):
        self.notes.state = object()
        self.check({}, {"os": "Ubuntu"})
        self.guard._stop.assert_not_called()
        self.assertTrue(self.notes.report["halted"])

    def test_only_the_values_of_trusted_grains_and_listed_settings_are_sent(self):
        own = {
            "append_domain": "test",
            "environment": "dev",
            "schedule": {"job": {"args": ["marked"]}},
            "beacons": {"enabled": True},
            "mysql.pass": "marked",
        }
        self.check(own, {"os": "Debian", "token": "marked"})
        settings = {"id": "old.test", "saltenv": "dev", "schedule": True}
        minion = {"grains": ["os", "token"], "settings": settings}
        self.assertEqual(self.notes.report["minion"], minion)
        self.assertEqual(self.notes.report["grains"], {"os": "Debian"})

    def test_a_top_file_that_matches_nothing_is_reported(self):
        for matches in ({}, {"base": ["web"]}):
            self.guard._noting_no_match(lambda _, top: top)(None, matches)
            self.assertEqual(self.notes.report["no_top_match"], matches == {})


class Call(Case):
    def setUp(self):
        super().setUp()
        self.call = self.load(
            "host/executors/bridge_call.py", __grains__={}, __pillar__={}
        )

    def refusals(self, module, *items):
        high = {"a": {"__sls__": "web", module: list(items)}, "__exclude__": []}
        return list(self.call._findings(high, self.call._refusal))

    def test_states_that_need_a_master_are_refused(self):
        highstate = ("schedule", "present", {"function": "state.apply"})
        for want, state in {
            "has a tgt": ("salt", "state", {"tgt": "*"}),
            "has a ca_server": ("x509", "certificate_managed", {"ca_server": "ca"}),
            "calls publish": ("module", "run", {"publish.publish": []}),
            "needs a running salt-minion": (*highstate, {"job_args": ["web"]}),
        }.items():
            self.assertRegex(self.refusals(*state)[0], f"^The state a in web {want}")
        for state in (highstate, ("beacon", "absent"), ("cmd", "run", {"tgt": "*"})):
            self.assertEqual(self.refusals(*state), [])

    def test_peer_calls_allow_remote_signing(self):
        self.call._peers["publish.publish"] = object()
        self.assertEqual(self.refusals("x509", "managed", {"ca_server": "ca"}), [])

    def test_a_blackout_spares_only_its_whitelist(self):
        self.assertEqual(self.call._blackout("state.apply"), "")
        self.call.__grains__.update(
            minion_blackout=True, minion_blackout_whitelist=["test.ping"]
        )
        self.assertEqual(self.call._blackout("state.apply"), "its grains")
        self.assertEqual(self.call._blackout("test.ping"), "")

    def test_a_hosts_own_test_setting_makes_a_dry_run_or_an_error(self):
        self.call.__salt__ = {"config.get": lambda *_, **__: None}
        kwargs = {}
        self.call._hold({}, "state.apply", kwargs)
        self.assertEqual(kwargs, {})
        self.call._hold({"test": True}, "state.apply", kwargs)
        self.assertEqual(kwargs, {"test": True})
        self.assertEqual(self.notes.report["held"], "its minion config")
        with self.assertRaisesRegex(CommandExecutionError, "cannot do a dry run"):
            self.call._hold({"test": True}, "state.template", {})


class Drift(Case):
    def setUp(self):
        super().setUp()
        file = str(self.folder / "digests")
        self.module = self.load("host/utils/bridge_drift.py", FILE=file)

    def corrects(self, changes=True, test=False, **arguments):
        """Runs one state, and tells whether it was marked as only put back."""
        low = {"state": "pkg", "fun": "installed", "__id__": "a", "name": "a"}
        low.update(arguments)
        drift = self.module.watch("highstate")
        call = drift._judging(lambda *_: {"result": True, "changes": changes})
        result = call(types.SimpleNamespace(opts={"test": test}), low)
        drift.save({"{state}_|-a_|-a_|-{fun}".format(**low): result})
        return "__corrective__" in result

    def test_a_change_is_corrective_if_the_state_is_as_it_last_succeeded(self):
        self.assertFalse(self.corrects(version="1"))
        self.assertTrue(self.corrects(version="1"))
        self.assertFalse(self.corrects(version="1", changes=False))
        self.assertFalse(self.corrects(version="2"))

    def test_a_dry_run_is_not_remembered(self):
        self.corrects(version="1")
        self.assertFalse(self.corrects(version="2", test=True))
        self.assertTrue(self.corrects(version="1"))

    def test_a_state_that_depends_on_more_than_its_arguments_is_never_marked(self):
        for more in ({"version": "latest"}, {"unless": "x"}, {"source": "/a"}):
            self.corrects(**more)
            self.assertFalse(self.corrects(**more), more)

    def test_an_edit_counts_only_once_it_has_had_nothing_to_do(self):
        edit = {"state": "mount", "fun": "mounted"}
        self.corrects(**edit)
        self.assertFalse(self.corrects(**edit))
        self.corrects(changes=False, **edit)
        self.assertTrue(self.corrects(**edit))

    def test_a_state_that_returns_after_it_was_removed_is_not_marked(self):
        self.corrects()
        self.corrects(state="user", fun="present")
        self.assertFalse(self.corrects())


class Values(Case):
    def test_a_dry_run_of_an_account_gets_its_values_from_the_comment(self):
        values = self.load("host/utils/bridge_values.py")
        state = types.SimpleNamespace(functions={"user.info": lambda _: {"shell": "a"}})
        comment = "These are set to be changed:\nshell: b\nhome: /h\n"
        call = values._noting(lambda *_: {"result": None, "comment": comment})
        result = call(state, {"state": "user", "fun": "present", "name": "me"})
        want = {"shell": {"old": "a", "new": "b"}, "home": "/h"}
        self.assertEqual(result["__values__"], want)


class Mine(Case):
    def get(self, *notes, own=("ip",), **options):
        answer = {"found": {"ip": {"me": 1, "other": 2}}, "own": own, "single": True}
        job = {"bridge_job.ask": lambda _: answer, "bridge_job.notes": lambda: notes}
        salt = types.SimpleNamespace(opts={"id": "me"})
        mine = self.load("host/modules/mine.py", __utils__=job, __salt__=salt)
        return mine.get("*", "ip", **options)

    def test_a_host_sees_what_it_has_just_sent(self):
        sent = {"set": {"ip": {"value": 3}}}
        limited = {"clear": True, "set": {"ip": {"value": 3, "allow_tgt": "db*"}}}
        self.assertEqual(self.get(sent), {"me": 3, "other": 2})
        self.assertEqual(self.get(sent, own=()), {"me": 1, "other": 2})
        self.assertEqual(self.get(sent, {"delete": "ip"}), {"other": 2})
        self.assertEqual(self.get(limited), {"other": 2})
        self.assertEqual(self.get(sent, exclude_minion=True), {"other": 2})


class Inputs(Case):
    def setUp(self):
        super().setUp()
        self.inputs = self.load("host/grains/bridge_inputs.py")
        self.write("inputs", "")

    def test_the_files_that_an_sls_could_be_are_noted_once(self):
        trace = self.inputs._Trace({"base": ["/code/root0"]})
        for pattern in ("a.b", "a.b", "web.*"):
            trace.matched([], pattern)
        trace.reading_top(trace.note)("file", "top.sls", "base")
        self.assertEqual(
            (self.folder / "inputs").read_text(),
            "exists root0/a/b.sls\0exists root0/a/b/init.sls\0names root0/web\0"
            "work file root0/top.sls\0",
        )

    def test_a_hook_that_fails_leaves_no_partial_list(self):
        hooked = self.inputs._before(lambda _: 1 / 0, lambda _, path: path)
        self.assertEqual(hooked(None, "a"), "a")
        self.inputs._append("file root0/later\0")
        self.assertFalse((self.folder / "inputs").exists())


class Nested(Case):
    def test_salt_call_under_sudo_is_refused_unless_it_needs_no_master(self):
        nested, start = self.load("host/grains/bridge_nested.py"), mock.Mock()
        run = nested._with_the_runs_config(start)
        for line in ("sudo salt-call a", "cd / && sudo -H /usr/bin/salt-call a"):
            self.assertRaises(SaltInvocationError, run, None, line)
        for line in ("sudo -E salt-call a", "sudo salt-call --local a", "salt-call a"):
            run(None, line, env={})
            self.assertIn("BRIDGE_JOB", start.call_args.kwargs["env"])


class Agent(Case):
    def test_only_a_line_that_runs_salt_call_counts(self):
        self.write("comment", "  # salt-call state.apply\n")
        self.write("other", "@daily my-salt-call now\n")
        path = self.write("real", "# a\n@daily root /usr/bin/salt-call state.apply\n")
        agent = self.load(
            "host/utils/bridge_agent.py",
            TIMETABLES=[f"{self.folder}/*"],
            _minion_runs=lambda: False,
        )
        self.assertEqual(agent.find(), f"{path} calls salt-call")


class Report(Case):
    def test_any_result_becomes_strict_json(self):
        self.write("notes", '{"clear": true}\n')
        output = self.load("host/output/bridge_report.py").output
        report = json.loads(output({"local": {b"a\xff": (float("nan"), {1})}}))
        self.assertEqual(report["local"], {"a\ufffd": ["nan", [1]]})
        self.assertEqual(report["notes"], [{"clear": True}])
