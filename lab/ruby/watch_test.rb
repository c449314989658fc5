# frozen_string_literal: true

require_relative 'helper'

# Tests which event each of Ruby's ways to reach outside the process gives.
class WatchTest < TreeTest
  def heard
    events = []
    Bridge::Watch.listen { |event| events << event }
    yield
    events.uniq
  end

  def test_the_mode_tells_a_read_from_a_write
    file = write('a')
    { 'r' => :file, 'rb:windows-1252' => :file, File::RDONLY => :file,
      'r+' => :write, 'a' => :write, File::WRONLY => :write }.each do |mode, event|
      assert_equal [event], heard { File.open(file, mode).close }, mode
    end
    assert_equal([:write], heard { File.open(file, mode: 'w').close })
  end

  def test_looking_is_not_reading
    file = write('a')
    assert_equal([:file], heard { Pathname(file).read })
    assert_equal([:exists], heard { File.file?(file) })
    assert_equal([:list], heard { Dir.children(@code) })
    assert_equal([:glob], heard { Dir["#{@code}/*"] })
  end

  def test_loading_code_of_the_tree_is_a_read
    file = write('a.rb')
    assert_equal([:file], heard { load file })
  end

  def test_programs_are_heard
    assert_equal([:program], heard { system('true') })
    assert_equal([:program], heard { `true` })
    assert_equal([:program], heard { IO.popen('true', &:read) })
  end

  def test_bridges_own_reads_are_unseen
    file = write('a')
    assert_empty(heard { Bridge::Watch.unseen { File.read(file) } })
  end

  def test_a_listener_that_fails_is_told_and_the_read_goes_on
    file = write('a', 'text')
    Bridge::Watch.listen { |event| raise 'broken' if event == :file }
    assert_equal([:lost], heard { assert_equal 'text', File.read(file) })
  end

  def test_a_refusal_stops_the_write
    Bridge::Watch.listen { |event| Bridge.refuse('no') if event == :write }
    assert_raises(Bridge::Refusal) { File.write("#{@code}/new", '') }
    assert_empty Dir.children(@code)
  end
end
