name: fundus-viewer
display_name: Fundus Viewer
contributions:
  commands:
    - id: fundus-viewer.read_study
      title: Open a Fundus Viewer study
      python_name: fundus_viewer.napari_reader:reader_for
  readers:
    - command: fundus-viewer.read_study
      filename_patterns: ["*.sqlite"]
      accepts_directories: true
