uses = [uroce['link'], uroce['process']]
sources = files('child_process_test.cpp', 'text_test.cpp')
