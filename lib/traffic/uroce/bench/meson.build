uses = ['flows']
private = [dependency('nlohmann_json')]
sources = files('control_qp.cpp', 'end.cpp', 'message.cpp', 'plan.cpp', 'result.cpp', 'server.cpp')
