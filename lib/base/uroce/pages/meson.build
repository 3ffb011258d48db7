chart_js = get_option('chart_js')
if not import('fs').is_file(chart_js)
  error(chart_js, 'is missing: install libjs-chart.js, or name a copy of Chart.js 3.9 with -Dchart_js=FILE')
endif
cpp.has_header('kainjow/mustache.hpp', required: true)

# Made when configuring and not when building, so that lint finds it.
configure_file(
  input: [
    chart_js,
    'assets/bench.js',
    'assets/charts.js',
    'assets/conform.js',
    'assets/frame_view.js',
    'assets/heat_map.js',
    'assets/ladder.css',
    'assets/ladder.js',
    'assets/page.css',
    'assets/page.html',
    'assets/page.js',
    'assets/psn_plot.js',
    'assets/traffic.js',
    'assets/traffic_charts.js',
    'assets/traffic_tables.js',
    'assets/topology.js',
  ],
  output: 'assets.inc',
  command: [find_program(meson.project_source_root() / 'scripts/support/embed-files'), '@INPUT@'],
  capture: true,
)

uses = ['base']
private = [
  declare_dependency(
    include_directories: '.',
    compile_args: '-DUROCE_CHART_JS="@0@"'.format(import('fs').name(chart_js)),
  ),
]
sources = files('page.cpp')
