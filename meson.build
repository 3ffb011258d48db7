project(
  'uroce',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  # Each module is one translation unit, so that calls between its files can be inlined. build/dev turns this off.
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
hot_modules = ['wire', 'transport', 'engine', 'shm', 'udp', 'fabric', 'inspect', 'analysis']
# For code that no packet waits for, where optimising fully would only lengthen the build.
cold = ['optimization=' + (optimised ? '1' : '0')]
cold_modules = ['control', 'broker', 'mlx5', 'settings', 'options', 'doctor', 'daemon', 'scenario', 'results', 'runners']
cold_modules += ['testbed', 'traffic_jobs', 'demo', 'pages', 'views', 'json', 'explain', 'check', 'craft', 'ladder', 'lessons']
cold_modules += ['process', 'job', 'monitor']

fmt = dependency('fmt')
isal = dependency('libisal')
pcap = dependency('libpcap', include_type: 'system')
threads = dependency('threads')

# Each part is an include root: PART/uroce/MODULE/x.hpp is <uroce/MODULE/x.hpp>. A part may use the parts that it names,
# and whatever those use.
parts = {
  'lib/base': {
    'uses': [],
    'modules': ['base', 'process', 'settings', 'pcap', 'json', 'pages'],
  },
  'lib/stack': {
    'uses': ['lib/base'],
    'modules': ['wire', 'memory', 'congestion', 'transport', 'link', 'engine', 'control', 'api', 'options', 'provider',
                'nvme'],
  },
  'lib/capture': {
    'uses': ['lib/stack'],
    'modules': ['inspect', 'explain', 'analysis', 'check', 'craft', 'ladder'],
  },
  'lib/fabric': {
    'uses': ['lib/stack'],
    'modules': ['fabric'],
  },
  'drivers/shm': {
    'uses': ['lib/stack'],
    'modules': ['shm'],
  },
  'drivers/udp': {
    'uses': ['lib/stack'],
    'modules': ['udp'],
  },
  'drivers/sim': {
    'uses': ['lib/stack'],
    'modules': ['sim'],
  },
  'drivers/dmabuf': {
    'uses': ['lib/stack'],
    'modules': ['dmabuf'],
  },
  'drivers/mlx5': {
    'uses': ['lib/stack'],
    'modules': ['mlx5'],
  },
  'drivers/dpdk': {
    'uses': ['drivers/mlx5'],
    'modules': ['dpdk'],
  },
  'drivers/ibverbs': {
    'uses': ['lib/stack'],
    'modules': ['ibverbs'],
  },
  'lib/host': {
    'uses': ['drivers/shm', 'drivers/udp', 'drivers/sim', 'drivers/dmabuf', 'drivers/dpdk', 'drivers/ibverbs'],
    'modules': ['host', 'doctor'],
  },
  'lib/client': {
    'uses': ['drivers/shm', 'drivers/udp', 'drivers/dmabuf'],
    'modules': ['attach', 'verbs'],
  },
  'lib/traffic': {
    'uses': ['lib/capture', 'lib/fabric', 'lib/host'],
    'modules': ['stateless', 'flows', 'bench', 'ports', 'scenario', 'results', 'bench_runner', 'runners', 'testbed', 'mpi',
                'views', 'traffic_jobs', 'demo', 'conformance'],
  },
  'lib/daemon': {
    'uses': ['lib/host', 'lib/client', 'lib/traffic'],
    'modules': ['broker', 'daemon', 'job', 'monitor'],
  },
  'lib/learn': {
    'uses': ['lib/capture', 'lib/fabric'],
    'modules': ['lessons'],
  },
}

# Each module is a library. Its meson.build sets `sources`, the modules that it `uses`, and the other libraries that its
# sources (`private`) or its headers too (`public`) need.
uroce = {}
archives = {}
folder_of = {}
modules_within_reach = {}
modules_of_part = {}
include_rules = []
foreach part, contents : parts
  allowed = contents['modules']
  foreach used : contents['uses']
    allowed += modules_of_part[used]
  endforeach
  modules_of_part += {part: allowed}

  foreach module : contents['modules']
    folder_of += {module: meson.project_source_root() / part / 'uroce' / module}
    sources = []
    private = []
    public = []
    subdir(part / 'uroce' / module)

    reach = {module: true}
    foreach used : uses
      assert(used in allowed, f'@part@ may not use the module @used@')
      reach += modules_within_reach[used]
      public += uroce[used]
    endforeach
    modules_within_reach += {module: reach}
    include_rules += ':'.join(folder_of[module], ','.join(reach.keys()))

    headers = declare_dependency(compile_args: '-I' + meson.project_source_root() / part, dependencies: public)
    options = module in cold_modules ? cold : []
    arguments = module in hot_modules ? hot_arguments : []
    archive = sources.length() == 0 ? [] : static_library(
      'uroce_' + module,
      sources,
      dependencies: [headers, private, fmt],
      override_options: options,
      cpp_args: arguments,
      implicit_include_directories: false,
    )
    archives += {module: archive}
    uroce += {module: declare_dependency(link_with: archive, dependencies: headers)}
  endforeach
endforeach

# The include roots keep the parts apart. This does the same for the modules within a part.
includes_checked = custom_target(
  'includes',
  output: 'includes.checked',
  depfile: 'includes.d',
  command: [find_program('python3'), files('scripts/support/check_includes.py'), '@OUTPUT@', '@DEPFILE@', include_rules],
)

subdir('app/cli')
# A program's folder sets `uses` and `sources` too. The program itself is declared here, to be built as BUILD/NAME.
programs = {}
foreach name : ['uroce', 'uroced']
  subdir('app' / name)
  program = executable(
    name,
    sources,
    dependencies: uses,
    link_depends: includes_checked,
    override_options: cold,
    install: true,
  )
  programs += {name: program}
endforeach

alias_target('mpi', programs['uroce'], mpi_module)

executable('hello', 'app/examples/hello.cpp', dependencies: uroce['host'], override_options: cold)

subdir('packaging')

subdir('perf')
executable('floor', floor_sources, dependencies: floor_uses)

if get_option('tests')
  subdir('tests')
endif
