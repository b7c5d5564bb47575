import os
import re
from pathlib import Path


def test_demo_finds_what_was_planted_and_writes_a_report(command):
    status, out, err = command("demo")
    synergies, redundancies = (
        re.findall(r"^(\w+) +(\w+) +[+-]?0\.", part, re.MULTILINE)
        for part in re.split("Synergies:|Redundancies:", out)[1:]
    )
    effects = re.findall(r"^(.*) and (\w+): share", out, re.MULTILINE)
    assert status == 0
    assert out.startswith("Simulated data")
    assert synergies[0] == ("plan", "data_gb")
    assert redundancies == [("months_as_customer", "loyalty_tier"), ("support_calls", "support_minutes")]
    assert effects == [("plan", "data_gb")]
    assert not {"age", "region"} & {name for pair in synergies for name in pair}
    assert os.listdir() == ["interplay-demo.html"]
    assert "interplay-demo.html" in err
    assert "loyalty_tier" in Path("interplay-demo.html").read_text(encoding="utf-8")
