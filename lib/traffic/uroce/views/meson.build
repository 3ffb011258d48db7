uses = ['results', 'pages', 'settings']
sources = files(
  'comparison.cpp',
  'comparison_text.cpp',
  'csv.cpp',
  'json_file.cpp',
  'live_lines.cpp',
  'metrics.cpp',
  'report_pages.cpp',
  'saved_report.cpp',
)
