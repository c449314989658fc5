"""Tests of the modules that run on the bastion."""

import json
import types

from support import Case


class Data(Case):
    def test_values_keep_their_types_and_order(self):
        data = self.load("renderer/bridge_data.py")
        value = {
            "z": [b"\xff", float("-inf"), 1.0],
            80: {None: 1, False: 2},
            "80": "text",
            "\0bytes": "a key that looks like a tag",
        }
        text = json.dumps(data.encode(value), allow_nan=False)
        again = json.loads(text, object_pairs_hook=data.decode)
        self.assertEqual(repr(again), repr(value))


class Hooks(Case):
    def setUp(self):
        super().setUp()
        self.hooks = self.load("renderer/bridge_hooks.py")
        self.salt.state = types.SimpleNamespace(call=lambda: "theirs")
        self.salt.version.__version__ = "9999"

    def test_a_hook_wraps_its_target(self):
        self.hooks.wrap("salt.state.call", lambda call: lambda: call() + " and ours")
        self.assertEqual(self.salt.state.call(), "theirs and ours")
        self.assertEqual(self.hooks.refusal("the host"), "")

    def test_only_a_needed_target_refuses_salt_by_its_absence(self):
        self.hooks.wrap("salt.state.optional", self.fail, needed=False)
        self.hooks.wrap("salt.state.gone", self.fail)
        refusal = self.hooks.refusal("the host")
        self.assertIn("Salt 9999, which has no salt.state.gone; ", refusal)


class Faults(Case):
    def setUp(self):
        super().setUp()
        self.faults = self.load("renderer/bridge_faults.py")
        self.path = self.write("a.sls", "password: marked: x\n")

    def describe(self, kind, message, **fields):
        """Describes an error of Jinja's or YAML's, wrapped as Salt wraps it."""
        outer = type("SaltRenderError", (Exception,), {})("marked")
        outer.__cause__ = type(kind, (Exception,), {})(message)
        vars(outer.__cause__).update(fields)
        return self.faults.describe(self.path, outer, (), "password: marked: x")

    def test_a_fault_is_named_without_the_values_of_its_file(self):
        syntax = {"filename": None, "lineno": 3}
        mark = {"problem_mark": types.SimpleNamespace(line=0)}
        for kind, message, fields, want in [
            ("UndefinedError", "'x' is undefined", {}, ": the variable x is undefined"),
            ("UndefinedError", "marked", {}, ": a value is undefined"),
            ("TemplateSyntaxError", "marked", syntax, ":3: invalid Jinja"),
            ("ScannerError", "marked", mark, ":1: invalid YAML"),
            ("ConstructorError", "conflicting marked", mark, ":1: a key is repeated"),
            ("KeyError", "marked", {}, ": rendering raised KeyError"),
        ]:
            with self.subTest(want):
                fault = self.describe(kind, message, **fields)
                remedy = "" if kind == "UndefinedError" else "; correct the file"
                self.assertEqual(str(fault), f"{self.path}{want}{remedy}")
                self.assertIn("marked", fault.quoted)
                self.assertEqual(fault.undefined, kind == "UndefinedError")
                self.assertEqual(fault.certain, kind == "TemplateSyntaxError")

    def test_a_refusal_keeps_its_own_remedy(self):
        refusal = self.faults.RenderError("it needs a master; use the mine")
        fault = self.faults.describe(self.path, refusal, (), "")
        self.assertEqual(str(fault), f"{self.path}: it needs a master; use the mine")
        self.assertTrue(fault.certain)


class GrainsRead(Case):
    def test_the_first_read_of_each_grain_is_noted(self):
        seen = self.load("renderer/bridge_grains_read.py")
        grains = seen.Grains(os="Debian")
        grains.get("read outside any file")
        seen.sources.append("top.sls")
        self.assertEqual(grains["os"], "Debian")
        self.assertIsNone(grains.get("role"))
        seen.sources.append("web.sls")
        self.assertFalse("role" in grains or "site" in grains.copy())
        self.assertEqual(seen.used, {"os": "top.sls"})
        self.assertEqual(seen.reads, {"role": "top.sls", "site": "web.sls"})


class Masterless(Case):
    def setUp(self):
        super().setUp()
        self.module = self.load("renderer/bridge_masterless.py")

    def test_what_sdb_gives_is_kept_for_the_mask(self):
        get = self.module.watched_sdb(lambda _: {"a": ["one", b"two", 3, None]})
        get("not a URL")
        get("sdb://vault/key")
        self.assertEqual(self.module.plaintexts, ["one", "two", "3"])

    def test_sdb_never_gives_back_its_url(self):
        with self.assertRaisesRegex(self.module.RenderError, "no sdb profile vault"):
            self.module.watched_sdb(lambda url: url)("sdb://vault/key")

    def test_a_question_is_asked_until_it_has_an_answer(self):
        self.assertEqual(self.module.ask_later([], tgt="*"), [])
        self.module.answers[self.module.questions.pop()] = ["web1"]
        self.module.ask_later([], tgt="*").append("a template's own edit")
        self.assertEqual(self.module.ask_later([], tgt="*"), ["web1"])
        self.assertEqual(self.module.questions, [])


class Git(Case):
    def test_a_message_shows_no_login(self):
        git = self.load("renderer/bridge_git.py")
        for url, want in {
            "https://token@git.test/a.git": "https://git.test/a.git",
            "https://me:p@ss@git.test/a.git": "https://git.test/a.git",
            "ssh://me:pass@git.test/a.git": "ssh://git.test/a.git",
            "ssh://git@git.test/a.git": "ssh://git@git.test/a.git",
        }.items():
            self.assertEqual(git.without_logins(f"no {url} here"), f"no {want} here")
