(function_definition) @function
(comment) @comment
(string) @string
; A docstring stays if it is the whole body.
(function_definition body: (block . (expression_statement . (string) .) @comment (_)))

(class_definition name: (identifier) @CLASS)
(function_definition name: (identifier) @FUNC)
(parameters (identifier) @VAR)
(lambda_parameters (identifier) @VAR)
(default_parameter name: (identifier) @VAR)
(typed_default_parameter name: (identifier) @VAR)
(typed_parameter . (identifier) @VAR)
(list_splat_pattern (identifier) @VAR)
(dictionary_splat_pattern (identifier) @VAR)
(assignment left: (identifier) @VAR)
(for_statement left: (identifier) @VAR)
(for_in_clause left: (identifier) @VAR)
(named_expression name: (identifier) @VAR)
(pattern_list (identifier) @VAR)
(tuple_pattern (identifier) @VAR)
(list_pattern (identifier) @VAR)
(as_pattern_target (identifier) @VAR)
(aliased_import alias: (identifier) @VAR)

(identifier) @name
(attribute object: (_) @owner attribute: (identifier) @foreign (#not-eq? @owner "self"))
(keyword_argument name: (identifier) @foreign)
(aliased_import name: (dotted_name (identifier) @foreign))
(import_from_statement module_name: (dotted_name (identifier) @foreign))

((identifier) @fixed (#any-of? @fixed "self" "cls" "_"))
(import_statement name: (dotted_name (identifier) @fixed))
(import_from_statement name: (dotted_name (identifier) @fixed))
