"""A LaTeX document, with one file per table and figure in an asset directory."""

from pathlib import Path
from string import Template

from reportgen.document.plots import Figure
from reportgen.document.report import Block, Bullets, Equation, Heading, Notice, Paragraph, Report
from reportgen.document.sanitization import split_paragraphs
from reportgen.document.tables import Table
from reportgen.document.text import Text
from reportgen.render.asset_paths import get_asset_directory
from reportgen.render.latex.scripts import build_script_definitions
from reportgen.render.latex.tables import render_table_file
from reportgen.render.latex.text import to_latex
from reportgen.render.page_text import (
    format_byline,
    format_equation,
    format_note,
    format_running_head,
    make_statistics_nonbreaking,
)

# (LaTeX paper option, text width in points)
_PAGE_SIZES = {"A4": ("a4paper", 452.9), "Letter": ("letterpaper", 469.7)}
_CAPTION_OPTIONS = {False: "labelsep=period", True: "labelsep=newline,textfont=it"}  # by APA style
_DOCUMENT = Template(r"""% !TeX program = $engine
\documentclass[10pt,$paper]{article}
\usepackage{iftex}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \usepackage{lmodern}
\else
  \usepackage{fontspec}
\fi
\usepackage[margin=1in]{geometry}
\usepackage{amssymb,array,booktabs,caption,fancyhdr,float,graphicx,longtable,parskip}
\captionsetup{font=small,labelfont=bf,$captions,justification=raggedright,
  singlelinecheck=false,skip=4pt}
\captionsetup[table]{position=top,skip=2pt}
% Tables and figures stay where the text has them.
\floatplacement{table}{H}
\floatplacement{figure}{H}
\setcounter{secnumdepth}{0}
\setlength{\emergencystretch}{8em}
\clubpenalty=10000 \widowpenalty=10000 \raggedbottom
% Starts a new page unless a heading has room for some lines after it.
\newcommand{\keeproom}[1][11]{\par\penalty0
  \ifdim\dimexpr\pagegoal-\pagetotal\relax<#1\baselineskip\newpage\fi}
\newcommand{\notice}[1]{\begin{list}{}{\leftmargin=1.5em\topsep=0pt}
  \item[$$\blacktriangleright$$]#1\end{list}}
$scripts\pagestyle{fancy}
\fancyhf{}
\fancyhead[L]{\footnotesize $head}
\fancyhead[R]{\footnotesize\thepage}
\renewcommand{\headrulewidth}{0pt}
\setlength{\headheight}{16pt}

\begin{document}
\thispagestyle{plain}
$body

\end{document}
""")
_WRONG_ENGINE_NOTICE = (
    r"\ifPDFTeX\notice{Some labels print as [?]. Compile with lualatex or xelatex to see them.}\fi"
)


def render_report(report: Report, target: Path) -> dict[Path, bytes]:
    """Render `report` and return the contents of `target` and of each asset file, by path."""
    asset_directory = get_asset_directory(target)
    paper, text_points = _PAGE_SIZES[report.page.size]
    files: dict[Path, bytes] = {}
    chunks = []
    for section in report.sections:
        # Reserve more lines before a table, whose caption, header and first rows stay together.
        lines = "[20]" if section.opens_with_table else ""
        chunks.append(rf"\keeproom{lines}\section{{{to_latex(section.title)}}}")
        for i, block in enumerate(section.blocks):
            space_check = r"\keeproom" if isinstance(block, Heading) and i > 0 else ""
            chunks.append(space_check + _format_block(block, report, asset_directory.name))
            if isinstance(block, Table):
                source = render_table_file(block, report.numbers, text_points)
                files[asset_directory / f"{block.name}.tex"] = source.encode()
            elif isinstance(block, Figure):
                from reportgen.render.figures.drawing import render_figure

                files[asset_directory / f"{block.name}.pdf"] = render_figure(block, "pdf")
    front_matter = _format_front_matter(report)
    tables = [contents.decode() for path, contents in files.items() if path.suffix == ".tex"]
    scripts = build_script_definitions("".join((*front_matter, *chunks, *tables)))
    document = _DOCUMENT.substitute(
        engine="lualatex" if scripts else "pdflatex",
        paper=paper,
        captions=_CAPTION_OPTIONS[report.numbers.apa],
        scripts=scripts,
        head=to_latex(format_running_head(report)),
        body="\n\n".join(filter(None, (*front_matter, scripts and _WRONG_ENGINE_NOTICE, *chunks))),
    )
    return {target: document.encode(), **files}


def _format_front_matter(report: Report) -> list[str]:
    lines = {
        r"\LARGE\bfseries": report.title,
        r"\large": report.subtitle,
        r"\small": format_byline(report),
    }
    title = [
        rf"{{\raggedright{font} {to_latex(text)}\par}}" for font, text in lines.items() if text
    ]
    return title + [to_latex(text) for text in split_paragraphs(report.description)]


def _format_prose(text: Text) -> str:
    return to_latex(make_statistics_nonbreaking(text))


def _format_block(block: Block, report: Report, asset_directory: str) -> str:
    match block:
        case Paragraph():
            return _format_prose(block.text)
        case Heading():
            return rf"\subsection{{{to_latex(block.text)}}}"
        case Bullets():
            items = "".join(f"\\item {_format_prose(item)}\n" for item in block.items)
            return items and f"\\begin{{itemize}}\n{items}\\end{{itemize}}"
        case Notice():
            return rf"\notice{{{_format_prose(block.text)}}}"
        case Equation():
            text = to_latex(format_equation(block))
            return rf"{{\raggedright\leftskip=4em\noindent\hspace*{{-2em}}{text}\par}}"
        case Table():
            return rf"\input{{{asset_directory}/{block.name}.tex}}"
        case Figure():
            return _format_figure(block, report.numbers.apa, asset_directory)


def _format_figure(figure: Figure, apa: bool, asset_directory: str) -> str:
    size = r"width=\linewidth,height=0.78\textheight,keepaspectratio"
    image = rf"{{\centering\includegraphics[{size}]{{{asset_directory}/{figure.name}.pdf}}\par}}"
    caption = rf"\caption{{{to_latex(figure.caption)}}}\label{{fig:{figure.name}}}"
    lines = [caption, image] if apa else [image, caption]
    if text := _format_prose(format_note(figure, apa)):
        lines.append(rf"\smallskip{{\small\raggedright {text}\par}}")
    return "\n".join((r"\begin{figure}", *lines, r"\end{figure}"))
