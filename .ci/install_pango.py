"""Install Pango and HarfBuzz-Subset if they are missing, or print the command that does."""

import ctypes.util
import os
import shutil
import subprocess
import sys

from reportgen.render.pdf.pango import get_install_command

LIBRARIES = ("pango-1.0", "pangoft2-1.0", "harfbuzz-subset")


def try_command(command: list[str]) -> bool:
    """Run `command` and return whether it exists and succeeds."""
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    if not shutil.which(command[0]):
        return False
    return subprocess.run(command, env=environment).returncode == 0


def install_libraries() -> bool:
    """Run the platform's package manager without prompts, and return whether it succeeds."""
    command = get_install_command().split()
    if command[0] != "sudo":
        return sys.platform == "darwin" and try_command(command)
    sudo_prefix = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if command[1] == "apt-get":
        try_command([*sudo_prefix, "apt-get", "update", "-qq"])
    return try_command([*sudo_prefix, *command[1:]])


if not all(map(ctypes.util.find_library, LIBRARIES)) and not install_libraries():
    command = get_install_command()
    sys.exit(f"PDFs need Pango and HarfBuzz-Subset. Run this, then make again:\n  {command}")
