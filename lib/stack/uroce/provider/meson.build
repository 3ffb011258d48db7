uses = ['api']
sources = files('native_provider.cpp')
