uses = ['api']
sources = files('native_provider.cpp', 'xrc_endpoint.cpp')
