# frozen_string_literal: true

require_relative 'helper'
require "#{SOURCE}/hooks/speed"

# Tests that Puppet's plugins load the quick way, and as often as Puppet asks.
class SpeedTest < TreeTest
  def test_a_plugin_is_required_at_first_and_can_be_loaded_again
    file = write('lib/counted.rb', '(Thread.current[:loads] ||= []) << caller_locations(1, 1).first.base_label')
    $LOAD_PATH << File.dirname(file)
    2.times { assert Puppet::Util::Autoload.load_file('counted', Puppet::Node::Environment.create(:speed, [])) }
    assert_equal %w[require load], Thread.current[:loads]
    assert_includes $LOADED_FEATURES, file
  end

  def test_a_child_gets_only_the_hosts_own_options
    { '' => nil, '-W0' => '-W0' }.each do |own, want|
      options = { 'RUBYOPT' => "#{own} -r#{SOURCE}/hooks/speed.rb" }
      assert_equal want.inspect, IO.popen([options, 'ruby', '-e', 'print ENV["RUBYOPT"].inspect'], &:read)
    end
  end
end
