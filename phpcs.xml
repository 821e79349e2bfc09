<?xml version="1.0"?>
<ruleset name="Delayer">
  <file>bench</file>
  <file>examples</file>
  <file>php/lib</file>
  <file>server</file>
  <file>stubs</file>
  <file>tests</file>
  <exclude-pattern>*/(vendor|node_modules|runtime)/*</exclude-pattern>
  <arg name="extensions" value="php"/>
  <rule ref="PSR12"/>
  <rule ref="Generic.Files.LineLength">
    <properties>
      <property name="lineLimit" value="140"/>
    </properties>
  </rule>
  <!-- A stub is one file of many classes, with empty bodies and the original client's names. -->
  <rule ref="PSR1.Classes.ClassDeclaration.MultipleClasses"><exclude-pattern>stubs/*</exclude-pattern></rule>
  <rule ref="PSR2.Classes.ClassDeclaration"><exclude-pattern>stubs/*</exclude-pattern></rule>
  <rule ref="PSR2.Classes.PropertyDeclaration.Underscore"><exclude-pattern>stubs/*</exclude-pattern></rule>
  <rule ref="Squiz.Functions.MultiLineFunctionDeclaration"><exclude-pattern>stubs/*</exclude-pattern></rule>
  <rule ref="Squiz.WhiteSpace.ScopeClosingBrace"><exclude-pattern>stubs/*</exclude-pattern></rule>
</ruleset>
