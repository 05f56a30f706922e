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
            # GitLab keeps one case of each name, and several managers share this path.
            field = finding.manager if finding.path == "metadata.managedFields" else finding.path
            case = add(finding.check, f"{finding.context} {finding.ref.described} {field}")
            if finding.fixed:
                continue
            tag = "failure" if finding.fails(self.threshold) else "skipped"
            message = finding.message if finding.is_open else f"accepted: {finding.message}"
            detail = ElementTree.SubElement(case, tag, message=printable(message))
            # GitLab shows only the text. All but the remedy is a comment, so it can be pasted.
            cause = f"{finding.path}: {message}" if finding.path else message
            lines = f"# {cause}", finding.remedy, f"# {finding.advice}"
            detail.text = "\n".join(map(printable, lines))
        for each in audit.unreadable:
            message = printable(each.message)
            ElementTree.SubElement(
                add("unreadable", each.place), "error", message=message
            ).text = message
        if not len(suite):
            add("audit", "no findings")
        suite.set("tests", str(len(suite)))
        for total in ("failures", "errors", "skipped"):
            suite.set(total, str(len(suite.findall(f"testcase/{total.removesuffix('s')}"))))
        suites = ElementTree.Element("testsuites")
        suites.append(suite)
        ElementTree.indent(suites)
        text = ElementTree.tostring(suites, "utf-8", xml_declaration=True).decode()
        self.console.write(f"{text}\n")
