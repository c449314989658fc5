# frozen_string_literal: true

# These tests load Puppet, so they run only inside the lab: make test-lab RUN=TestRuby.
abort 'these tests load Puppet; use make test-lab RUN=TestRuby' unless ENV['BRIDGE_LAB_INSIDE']

require 'fileutils'
require 'minitest/autorun'
require 'puppet'
require 'tmpdir'

SOURCE = File.expand_path('../../internal/action/puppet', __dir__)
SCRATCH = File.realpath(Dir.mktmpdir)
Minitest.after_run { FileUtils.rm_rf(SCRATCH) }

Puppet.initialize_settings(%w[confdir codedir vardir logdir rundir].map { |name| "--#{name}=#{SCRATCH}/#{name}" })
%w[hooks/bridge hooks/plain hooks/watch].each { |name| require "#{SOURCE}/#{name}" }
Bridge::Watch.start

# Gives each test an empty tree of code, whose name in the shipped tree is code/.
class TreeTest < Minitest::Test
  def setup
    @dir = Dir.mktmpdir(nil, SCRATCH)
    @code = "#{@dir}/code"
    Dir.mkdir(@code)
    Bridge.places = { "#{@code}/" => 'code/' }
    Bridge.exits = []
    Bridge.instance_variable_set(:@refusal, nil)
  end

  def teardown
    Bridge::Watch.instance_variable_set(:@listeners, [])
  end

  # Writes a file of the code without telling any listener, and returns its path.
  def write(name, text = '')
    Bridge::Watch.unseen do
      FileUtils.mkdir_p(File.dirname("#{@code}/#{name}"))
      File.write("#{@code}/#{name}", text)
    end
    "#{@code}/#{name}"
  end

  def sensitive(value)
    Bridge::Plain::SENSITIVE.new(value)
  end
end
