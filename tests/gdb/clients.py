"""Small clients for gdb/MI and DAP, which talk to gdb as an IDE does."""

import ast
import json
import re
import subprocess

from harness import SOURCES, stop

_MI_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|[\w-]+=|[][{},]')


def parse_mi(text):
    """`a="1",b=[c={...}]` as dicts and lists; the names of a list's items are dropped."""
    stack, name = [{}], None
    for token in _MI_TOKEN.findall(text):
        if token.endswith("="):
            name = token[:-1]
        elif token in "]}":
            stack.pop()
        elif token != ",":
            value = {"[": [], "{": {}}[token] if token in "[{" else ast.literal_eval(token)
            if isinstance(stack[-1], list):
                stack[-1].append(value)
            else:
                stack[-1][name] = value
            if token in "[{":
                stack.append(value)
    return stack[0]


class Client:
    def __init__(self, gdb, *arguments):
        self.log = []
        self._guard = gdb.guard
        self.process = subprocess.Popen(
            ["timeout", "300", *gdb.command_line(*arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=gdb.env,
            cwd=gdb.home,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.process.terminate()
        self.process.communicate()
        self._guard.check()
        text = "".join(self.log)
        assert "Traceback" not in text, text[-3000:]
        assert "Python Exception" not in text, text[-3000:]

    def write(self, text):
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def read_line(self):
        line = self.process.stdout.readline().decode()
        assert line, "".join(self.log)[-3000:]
        self.log.append(line)
        return line


class Mi(Client):
    """Sends what VS Code's cppdbg does."""

    def __init__(self, gdb, *command, pretty=True):
        super().__init__(gdb, "--interpreter=mi", "--args", *command)
        self.home = gdb.home
        self.ask("-inferior-tty-set /dev/null")
        if pretty:
            self.ask("-enable-pretty-printing")
        self._resume = "-exec-run"

    def wait_for(self, *prefixes):
        while not (line := self.read_line()).startswith(prefixes):
            pass
        return line

    def ask_raw(self, command):
        self.write(command + "\n")
        return self.wait_for("^")

    def ask(self, command):
        answer = self.ask_raw(command)
        assert not answer.startswith("^error"), f"{command}: {answer}"
        return parse_mi(answer.partition(",")[2])

    def console(self, command):
        """What a command prints, or its error."""
        first = len(self.log)
        answer = self.ask_raw(f"-interpreter-exec console {json.dumps(command)}")
        if answer.startswith("^error"):
            return parse_mi(answer.partition(",")[2])["msg"]
        return "".join(
            ast.literal_eval(line[1:]) for line in self.log[first:] if line[0] == "~"
        ).rstrip()

    def resume(self, command):
        self.ask(command)
        self.wait_for("*stopped")

    def go(self, name):
        self.ask(f"-break-insert -f -t {stop(name)}")
        self.resume(self._resume)
        self._resume = "-exec-continue"

    def create(self, expression):
        return self.ask(f'-var-create - * "{expression}"')

    def children(self, parent):
        answer = self.ask(f'-var-list-children --simple-values "{parent["name"]}" 0 1000')
        assert answer["has_more"] == "0"
        return {child["exp"]: child for child in answer.get("children", [])}

    def descend(self, node, index):
        """To an item, through whatever ranges hold it."""
        while f"[{index}]" not in (children := self.children(node)):
            spans = {name: re.fullmatch(r"\[(\d+)\.\.(\d+)\]", name) for name in children}
            (name,) = [
                n for n, span in spans.items() if span and int(span[1]) <= index <= int(span[2])
            ]
            node = children[name]
        return children[f"[{index}]"]


class Dap(Client):
    def __init__(self, gdb, program, name=None, function=None, arguments=()):
        """Runs to the line that is marked with a name, or to a function."""
        super().__init__(gdb, "--interpreter=dap")
        self._sequence = 0
        self._unclaimed = []
        self.ask("initialize", adapterID="test", supportsVariableType=True)
        self.send("launch", program=str(program), args=list(arguments))
        if function:
            self.ask("setFunctionBreakpoints", breakpoints=[{"name": function}])
        else:
            file, line = stop(name).split(":")
            source = {"path": str(SOURCES / file)}
            self.ask("setBreakpoints", source=source, breakpoints=[{"line": int(line)}])
        self.ask("configurationDone")
        event = self.wait_for(lambda message: message.get("event") in ("stopped", "exited"))
        thread = event["body"]["threadId"]
        self.frame = self.ask("stackTrace", threadId=thread)["stackFrames"][0]["id"]

    def send(self, command, **arguments):
        self._sequence += 1
        request = {"seq": self._sequence, "type": "request", "command": command}
        body = json.dumps({**request, "arguments": arguments})
        self.write(f"Content-Length: {len(body)}\r\n\r\n{body}")

    def wait_for(self, wanted):
        while not (found := [message for message in self._unclaimed if wanted(message)]):
            while not (header := self.read_line()).startswith("Content-Length:"):
                pass
            self.read_line()
            self.log.append(self.process.stdout.read(int(header.split()[1])).decode())
            self._unclaimed.append(json.loads(self.log[-1]))
        self._unclaimed.remove(found[0])
        return found[0]

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        response = self.wait_for(lambda message: message.get("request_seq") == self._sequence)
        assert response["success"], response
        return response.get("body")

    def children(self, parent):
        answer = self.ask("variables", variablesReference=parent["variablesReference"])
        return {child["name"]: child for child in answer["variables"]}
