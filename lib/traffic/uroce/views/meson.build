uses = ['results', 'pages', 'settings']
sources = files(
  'comparison.cpp',
  'comparison_text.cpp',
  'csv.cpp',
  'live_lines.cpp',
  'live_view.cpp',
  'metrics.cpp',
  'report_pages.cpp',
  'saved_report.cpp',
)
