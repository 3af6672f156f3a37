"""Whether a page can be used without a mouse, and what axe-core finds in it."""

from functools import cache

from testbed.reference_data import ROOT
from testbed.servers import ProgramMissingError

_AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
# Arrow keys move within a group of radio buttons, so Tab need reach only one of them.
# Swagger UI's arrows only repeat the button beside them.
_WATCH_FOCUS = """() => {
  for (const details of document.querySelectorAll("details")) details.open = true;
  const controls = "a, button, input, select, textarea, summary, [role=button], [tabindex='0']";
  const usable = (each) =>
    each.checkVisibility({ visibilityProperty: true }) &&
    !each.matches(":disabled, [aria-hidden=true], .opblock-control-arrow");
  window.unreached = new Set([...document.querySelectorAll(controls)].filter(usable));
  addEventListener("focusin", ({ target }) => {
    const group = target.type === "radio" ? document.getElementsByName(target.name) : [target];
    for (const each of group) unreached.delete(each);
  });
  return unreached.size + 4 * document.querySelectorAll("[type=date], [type=month]").length;
}"""


@cache
def _axe():
    if not _AXE.exists():
        raise ProgramMissingError("axe-core is not installed; `make test` fetches it with npm")
    return _AXE.read_text(encoding="utf-8")


def unreached_by_tab(page):
    """The controls that Tab never comes to, with every section opened."""
    # Chromium also stops at whatever scrolls, and once outside the page.
    for _ in range(page.evaluate(_WATCH_FOCUS) + 10):
        page.keyboard.press("Tab")
    return page.evaluate("[...unreached].map((each) => each.outerHTML.slice(0, 120))")


def serious_findings(page):
    """Those that axe-core rates serious or critical, each with its first element."""
    page.evaluate(_axe())
    found = page.evaluate("axe.run({ resultTypes: ['violations'] }).then((all) => all.violations)")
    return [
        f"{each['id']} ({len(each['nodes'])}): {each['nodes'][0]['html'][:160]}"
        for each in found
        if each["impact"] in ("serious", "critical")
    ]
