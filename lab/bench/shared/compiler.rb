# frozen_string_literal: true

# Stands in for the bastion's Puppet, which would take an hour to compile for these fleets.
# It asks what the host's facts tell it to ask, and gives each host one export and one class.

require 'json'

$stdout.sync = true
if ARGV.include?('-e')
  puts JSON.generate(version: '7.0.0', default_manifest: './manifests', node_terminus: 'plain')
  exit
end

$stdin.gets
$stdin.each_line do |line|
  name, facts = JSON.parse(line).values_at('certname', 'facts')
  puts JSON.generate(collect: facts['asks']) unless facts['asks'].empty?
  error = $stdin.gets[/\A\{"error".*/] unless facts['asks'].empty?
  export = { type: 'Sshkey', title: name, tags: ['sshkey', "for-#{facts['peer']}"], parameters: { key: name * 8 } }
  resources = [{ type: 'Class', title: 'Web', tags: ['class'], exported: false, parameters: { port: 80 } }]
  puts JSON.generate(error: error, for_host: { catalog: JSON.generate(resources: resources) },
                     classes: ['web'], exports: [export], stored: { trusted: { certname: name }, resources: resources })
end
