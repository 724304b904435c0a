# Python and Pango for Windows, macOS or Linux. In this folder: conda env create -f environment.yml
name: reportgen
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pango
  - harfbuzz
  - pip
  - pip:
      - .
