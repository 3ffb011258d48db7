uses = ['explain']
sources = files('alteration.cpp', 'capture_editor.cpp', 'frame_writer.cpp', 'message.cpp')
