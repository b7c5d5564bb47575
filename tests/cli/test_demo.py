import os
import re
from pathlib import Path


def test_demo_finds_what_was_planted_and_writes_a_report(command):
    status, out, err = command("demo")
    synergies, redundancies = (
        {(a, b): rest for a, b, rest in re.findall(r"^(\w+) +(\w+) +[+-]0\.(.*)", part, re.MULTILINE)}
        for part in re.split("Synergies:|Redundancies:", out)[1:]
    )
    effects = re.findall(r"^(.*) and (\w+): share", out, re.MULTILINE)
    assert status == 0
    assert out.startswith("Simulated data")
    assert effects == [("plan", "data_gb"), ("months_as_customer", "monthly_fee")]
    assert re.findall("allowed for: (.*?) *$", out, re.MULTILINE) == ["(loyalty_tier, monthly_fee)"]
    assert effects[1] in redundancies  # which is all that the gain can say of it
    assert synergies.pop(effects[0]).endswith("interact")
    assert synergies
    assert all("support_calls" in pair and rest.endswith("add up") for pair, rest in synergies.items())
    assert set(re.search(r"Can go \(3\): (.*?) *$", out, re.MULTILINE)[1].split(", ")) == {
        "loyalty_tier",
        "age",
        "region",
    }
    assert os.listdir() == ["interplay-demo.html"]
    assert "interplay-demo.html" in err
    assert "loyalty_tier" in Path("interplay-demo.html").read_text(encoding="utf-8")
