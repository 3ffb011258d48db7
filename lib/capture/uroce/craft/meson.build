uses = ['explain']
sources = files('alteration.cpp', 'capture_editor.cpp', 'message.cpp', 'vector_text.cpp')
