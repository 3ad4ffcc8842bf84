name: fundus-viewer
display_name: Fundus Viewer
contributions:
  commands:
    - id: fundus-viewer.read_study
      title: Open a Fundus Viewer study
      python_name: fundus_viewer.napari_reader:reader_for
    - id: fundus-viewer.outline_atrophy
      title: Outline atrophy in an image layer
      python_name: fundus_viewer.gui.napari_widgets.atrophy:OutlineAtrophy
    - id: fundus-viewer.label_disc
      title: Make a label of the optic disc
      python_name: fundus_viewer.gui.napari_widgets.disc:LabelDisc
  widgets:
    - command: fundus-viewer.outline_atrophy
      display_name: Outline atrophy
    - command: fundus-viewer.label_disc
      display_name: Label the optic disc
  readers:
    - command: fundus-viewer.read_study
      filename_patterns: ["*.sqlite"]
      accepts_directories: true
