uses = ['wire']
sources = files(
  'ets.cpp',
  'pause_gate.cpp',
  'rate_control.cpp',
)

# Each has a file of its name, which defines the `congestion::Algorithm` of that name.
algorithms = ['dcqcn', 'timely', 'hpcc', 'nscc', 'aimd']
foreach algorithm : algorithms
  sources += files(algorithm + '.cpp')
endforeach
private = [declare_dependency(compile_args: '-DUROCE_ALGORITHMS=' + ','.join(algorithms))]
