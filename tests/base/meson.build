uses = [uroce['link']]
sources = files('text_test.cpp')
