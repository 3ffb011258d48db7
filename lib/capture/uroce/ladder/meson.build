uses = ['analysis', 'explain', 'pages']
private = [dependency('nlohmann_json')]
sources = files('capture_window.cpp', 'ladder_page.cpp')
