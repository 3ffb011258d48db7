project(
  'uroce',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  # Each folder is one translation unit: its headers are parsed once, and calls between its files can be inlined.
  default_options: ['cpp_std=c++20', 'warning_level=2', 'optimization=3', 'debug=false', 'unity=on', 'unity_size=1000',
                    'libdir=lib', 'pkgconfig.relocatable=true'],
)

cpp = meson.get_compiler('cpp')
if host_machine.cpu_family() == 'x86_64'
  # A processor that lacks PREFETCHW takes it for a no-op.
  add_project_arguments('-march=x86-64-v2', '-mprfchw', language: 'cpp')
endif
# Without this, GCC inlines no exported function of a position-independent library.
add_project_arguments('-fno-semantic-interposition', language: 'cpp')
# GCC takes the .cpp files of a unity build for headers, and would warn of the private types in them.
add_project_arguments(cpp.get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')

optimised = get_option('optimization') in ['2', '3']
# On the data path GCC would otherwise copy payloads with `rep movsb`, wherever it guesses that a branch is rare.
# Its vectoriser would load header fields together just after they were stored one by one, which stalls the processor.
hot_arguments = optimised ? cpp.get_supported_arguments('-mstringop-strategy=libcall', '-fno-tree-slp-vectorize') : []
hot_folders = ['wire', 'transport', 'engine', 'shm', 'fabric', 'inspect', 'analysis']
# For code that no packet waits for, where optimising fully would only lengthen the build.
cold = ['optimization=' + (optimised ? '1' : '0')]
cold_folders = ['control', 'broker', 'mlx5', 'settings', 'doctor', 'daemon', 'scenario', 'results', 'runners']
cold_folders += ['testbed', 'pages', 'views', 'explain', 'craft', 'ladder', 'lessons']

fmt = dependency('fmt')
isal = dependency('libisal')
pcap = dependency('libpcap', include_type: 'system')
threads = dependency('threads')

# Each folder of lib/ and drivers/ is a library that sees its own headers and those of the folders that it names,
# as <uroce/FOLDER/...>, and no others. A wrong dependency therefore fails the build.
expose_headers = find_program('scripts/support/expose-headers')
uroce = {}
archives = {}
foreach folder : [
  'lib/base',
  'lib/wire',
  'lib/memory',
  'lib/congestion',
  'lib/transport',
  'lib/link',
  'lib/engine',
  'lib/control',
  'lib/api',
  'drivers/shm',
  'lib/attach',
  'lib/broker',
  'lib/inspect',
  'lib/explain',
  'lib/analysis',
  'lib/craft',
  'lib/settings',
  'lib/stateless',
  'drivers/mlx5',
  'drivers/dpdk',
  'lib/host',
  'lib/doctor',
  'lib/fabric',
  'lib/traffic',
  'drivers/ibverbs',
  'lib/flows',
  'lib/scenario',
  'lib/results',
  'lib/runners',
  'lib/testbed',
  'lib/pages',
  'lib/views',
  'lib/ladder',
  'lib/lessons',
  'lib/daemon',
]
  subdir(folder)
  name = folder.split('/')[1]
  include_root = meson.project_build_root() / 'include' / name
  run_command(expose_headers, meson.project_source_root() / folder, include_root / 'uroce' / name, check: true)
  visible = declare_dependency(compile_args: '-I' + include_root, dependencies: uses)
  options = name in cold_folders ? cold : []
  arguments = name in hot_folders ? hot_arguments : []
  archive = sources.length() == 0 ? [] : static_library(
    'uroce_' + name,
    sources,
    dependencies: [visible, private],
    override_options: options,
    cpp_args: arguments,
  )
  archives += {name: archive}
  uroce += {name: declare_dependency(link_with: archive, dependencies: visible)}
endforeach

subdir('lib/verbs')
subdir('drivers/mpi')

subdir('app/cli')
# A program's folder sets `uses` and `sources` too. The program itself is declared here, to be built as BUILD/NAME.
programs = {}
foreach name : ['uroce', 'uroced']
  subdir('app' / name)
  programs += {name: executable(name, sources, dependencies: uses, override_options: cold, install: true)}
endforeach

alias_target('mpi', programs['uroce'], mpi_module)

executable('hello', 'app/examples/hello.cpp', dependencies: uroce['host'], override_options: cold)

subdir('packaging')

subdir('perf')
executable('floor', floor_sources, dependencies: floor_uses)

if get_option('tests')
  subdir('tests')
endif
