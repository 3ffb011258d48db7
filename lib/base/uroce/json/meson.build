uses = []
public = [dependency('nlohmann_json')]
sources = files('json.cpp')
