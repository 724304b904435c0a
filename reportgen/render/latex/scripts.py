"""LaTeX commands that select a system font for Greek, Cyrillic, CJK and other scripts."""

from string import Template

# The script commands that `to_latex` emits, each with its scale and its fonts in priority order.
_FONTS = {
    "reportother": ("MatchLowercase", "CMU Serif, Noto Serif, DejaVu Serif, Times New Roman"),
    "reportcjk": ("0.92", "Noto Serif CJK SC, Noto Sans CJK SC, Songti SC, SimSun"),
    "reporthangul": ("0.92", "Noto Serif CJK KR, Noto Sans CJK KR, AppleMyungjo, Malgun Gothic"),
}
# lualatex loads a CJK font much faster with HarfBuzz; xelatex always uses HarfBuzz.
_DEFINITION = Template(r"""\ifdefined\$command\else
  \ifdefined\IfFontExistsTF
    \def\reportload#1#2#3{\ifdefined\${command}font\else
      \IfFontExistsTF{#1#2}{\newfontfamily\${command}font{#1}[Scale=$scale,#3]}{}\fi}
    \def\reporttry#1{\ifdefined\directlua
      \reportload{#1}{:mode=harf;}{Renderer=HarfBuzz}\else\reportload{#1}{}{}\fi}
    $attempts
  \fi
  \ifdefined\${command}font
    \DeclareRobustCommand\$command[1]{{\${command}font #1}}
  \else
    \DeclareRobustCommand\$command[1]{[?]}
    \PackageWarningNoLine{reportgen}{Some labels print as [?]. They need lualatex
      or xelatex, fontspec and one of these fonts: $fonts}
  \fi
\fi
""")


def build_script_definitions(source: str) -> str:
    """Define the script commands that `source` uses. The result is valid in a preamble or body."""
    return "".join(
        _DEFINITION.substitute(
            command=command,
            scale=scale,
            fonts=fonts,
            attempts="".join(rf"\reporttry{{{font}}}" for font in fonts.split(", ")),
        )
        for command, (scale, fonts) in _FONTS.items()
        if f"\\{command}{{" in source
    )
