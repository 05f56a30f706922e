"""An audit as JUnit XML."""

from xml.etree import ElementTree

from kubectl_lastapplied.output.audit.renderer import Renderer
from kubectl_lastapplied.output.console import printable


class JUnit(Renderer):
    def render(self) -> None:
        audit = self.audit
        suite = ElementTree.Element("testsuite", name="kubectl lastapplied audit")

        def add(group: str, name: str) -> ElementTree.Element:
            return ElementTree.SubElement(
                suite, "testcase", classname=printable(group), name=printable(name.strip())
            )

        for finding in audit.findings:
            case = add(finding.check, f"{finding.context} {finding.ref.described} {finding.path}")
            if finding.fixed:
                continue
            tag = "failure" if finding.fails(self.threshold) else "skipped"
            message = finding.message if finding.is_open else f"accepted: {finding.message}"
            detail = ElementTree.SubElement(case, tag, message=printable(message))
            detail.text = f"{printable(finding.remedy)}\n# {printable(finding.advice)}"
        for each in audit.unreadable:
            message = printable(each.message)
            ElementTree.SubElement(add("unreadable", each.place), "error", message=message)
        if not len(suite):
            add("audit", "no findings")
        suite.set("tests", str(len(suite)))
        for attribute, tag in (
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
        suites = ElementTree.Element("testsuites")
        suites.append(suite)
        ElementTree.indent(suites)
        self.console.write(
            ElementTree.tostring(suites, "utf-8", xml_declaration=True).decode() + "\n"
        )
