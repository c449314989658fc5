# frozen_string_literal: true

require_relative 'helper'

# Tests where the code is, and how hooks attach and refuse.
class BridgeTest < TreeTest
  def test_only_a_path_within_the_code_has_a_name_in_the_tree
    assert_equal 'code/data/a.yaml', Bridge.in_tree("#{@code}//data/./a.yaml")
    assert_equal 'code', Bridge.in_tree(Pathname(@code))
    assert_nil Bridge.in_tree("#{@code}-old/a.yaml")
    assert_nil Bridge.in_tree("#{@code}/../a.yaml")
  end

  def test_two_dots_after_a_symlink_start_at_its_target
    FileUtils.mkdir_p("#{@dir}/elsewhere/deep")
    File.symlink("#{@dir}/elsewhere/deep", "#{@code}/link")
    assert_equal "#{@dir}/elsewhere/key", Bridge.absolute("#{@code}/link/../key")
  end

  def test_a_link_that_leads_out_is_not_in_the_tree
    Bridge.exits = ["#{@code}/link/"]
    assert_nil Bridge.in_tree("#{@code}/link/key")
    assert_equal 'code/linked', Bridge.in_tree("#{@code}/linked")
  end

  def test_a_hook_without_a_target_is_refused
    hook = Module.new { private define_method(:renamed) { 'hooked' } }
    assert_match(/has no method renamed/, assert_raises(Bridge::Refusal) { Bridge.attach(Class.new, hook) }.message)

    target = Class.new { private define_method(:renamed) { 'own' } }
    Bridge.attach(target, hook)
    assert_equal 'hooked', target.new.send(:renamed)
  end

  def test_the_first_refusal_is_remembered_after_a_rescue
    %w[first second].each { |reason| assert_raises(Bridge::Refusal) { Bridge.refuse(reason) } }
    assert_equal 'first', Bridge.refusal
  end

  def test_plain_values_are_those_that_json_can_hold
    value = { 80 => ['é'.b, Float::INFINITY, nil, 1.5], key: sensitive('word') }
    assert_equal({ '80' => ['é', 'Infinity', nil, 1.5], 'key' => 'Sensitive [value redacted]' },
                 Bridge::Plain.of(value))
    assert_equal [{ 'key' => 'word' }], Bridge::Plain.of([{ key: sensitive('word') }], &:unwrap)
  end

  def test_a_question_about_a_file_has_one_spelling
    question = Bridge::Plain.file_question('search', 'a', { recurse: true, links: nil, ignore: ['*.bak'] })
    assert_equal '["search","a",{"ignore":["*.bak"],"recurse":"true"}]', JSON.generate(question)
  end
end
