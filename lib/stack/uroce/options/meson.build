uses = ['api', 'settings']
sources = files('endpoint_settings.cpp')
