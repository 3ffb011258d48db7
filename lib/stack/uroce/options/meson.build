uses = ['api', 'settings']
sources = files('connection_settings.cpp', 'endpoint_settings.cpp')
