uses = [cli, uroce['daemon'], fmt]
sources = files('main.cpp')
