# The two libraries that `uroce run` preloads. liburoce-verbs has the public functions of libibverbs and librdmacm. It does
# not take their names, so a program's own copies load behind it. Vendors' libraries need the private functions of exactly
# their own release, and find them there.
system_verbs = dependency('libibverbs')
verbs_headers = [
  system_verbs.partial_dependency(compile_args: true),
  dependency('librdmacm').partial_dependency(compile_args: true),
]
verbs_code = static_library(
  'uroce_verbs',
  files(
    'call.cpp',
    'capacities.cpp',
    'cm_address_info.cpp',
    'cm_addresses.cpp',
    'cm_connections.cpp',
    'cm_endpoints.cpp',
    'cm_events.cpp',
    'cm_multicast.cpp',
    'cm_ports.cpp',
    'completions.cpp',
    'context.cpp',
    'destroyed_objects.cpp',
    'device_lock.cpp',
    'device_memory.cpp',
    'device_set.cpp',
    'domains.cpp',
    'fair_mutex.cpp',
    'gid_table.cpp',
    'helpers.cpp',
    'newer_calls.cpp',
    'on_demand_pages.cpp',
    'page_watch.cpp',
    'paths.cpp',
    'placement.cpp',
    'port_choice.cpp',
    'posting.cpp',
    'progress_thread.cpp',
    'qp_state.cpp',
    'query.cpp',
    'queue_pairs.cpp',
    'registered_pages.cpp',
    'registration.cpp',
    'rsocket_calls.cpp',
    'rsocket_connections.cpp',
    'rsocket_datagram.cpp',
    'rsocket_epoll.cpp',
    'rsocket_poll.cpp',
    'rsocket_protocol.cpp',
    'rsocket_service.cpp',
    'rsocket_socket.cpp',
    'rsocket_stream.cpp',
    'send_batch.cpp',
    'session.cpp',
    'shared_receives.cpp',
    'strict_mode.cpp',
    'unknown_calls.cpp',
    'xrc.cpp',
  ),
  dependencies: [uroce['attach'], verbs_headers, fmt, threads],
  cpp_args: ['-DUROCE_VERSION="@0@"'.format(meson.project_version())] + hot_arguments,
)

verbs_exports = custom_target(
  input: [meson.project_source_root() / 'scripts/support/verbs_exports.py', 'exports.txt'],
  output: ['exports.map', 'fallbacks.cpp'],
  command: [find_program('python3'), '@INPUT@', '@OUTPUT@'],
)
# Where the loader never looks by itself.
private_install = {'install': true, 'install_dir': 'lib/uroce/verbs'}
own_ibverbs = shared_library(
  'uroce-verbs',
  verbs_exports[1],
  link_whole: verbs_code,
  # Its thread outlives dlclose, and its calls to itself must not reach another libibverbs.
  link_args: ['-Wl,-z,nodelete,-Bsymbolic,--version-script=' + verbs_exports[0].full_path()],
  link_depends: verbs_exports[0],
  override_options: ['unity=off'],
  kwargs: private_install,
)
verbs_redirect = shared_library(
  'uroce-redirect',
  files('dlopen_hooks.cpp', 'exec_hooks.cpp', 'heap_hooks.cpp', 'live_files.cpp', 'page_hooks.cpp', 'redirect.cpp'),
  dependencies: [uroce['attach'].partial_dependency(compile_args: true), dependency('dl')],
  # Every free passes through it, and its dlopen must end in a tail call.
  override_options: ['b_sanitize=none', 'optimization=2'],
  kwargs: private_install,
)
alias_target('verbs', own_ibverbs, verbs_redirect)

uses = ['attach']
public = [declare_dependency(link_with: own_ibverbs, dependencies: verbs_headers)]
