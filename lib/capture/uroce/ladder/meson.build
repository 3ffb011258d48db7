uses = [uroce['analysis'], uroce['explain']]
private = [uroce['pages'], fmt, dependency('nlohmann_json')]
sources = files('capture_window.cpp', 'ladder_page.cpp')
