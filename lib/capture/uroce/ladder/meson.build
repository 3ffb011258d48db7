uses = ['check', 'explain', 'pages']
sources = files('capture_window.cpp', 'ladder_page.cpp')
