"""The sessions shown in docs/provenance.md are what the commands print."""

import doctest
import shlex

from support.docs import code_blocks


def test_the_sessions_are_real(holmes, cli, monkeypatch):
    monkeypatch.chdir(holmes.root)
    sessions = code_blocks("provenance.md", "console")
    assert sessions
    for _, block in sessions:
        command, _, shown = block.partition("\n")
        status, out, _ = cli(*shlex.split(command)[2:])
        assert status == 0
        assert doctest.OutputChecker().check_output(shown, out, doctest.ELLIPSIS), out
