(method_declaration body: (_)) @function
[(line_comment) (block_comment)] @comment
(string_literal) @string

(class_declaration name: (identifier) @CLASS)
(method_declaration name: (identifier) @FUNC)
(formal_parameter name: (identifier) @VAR)
(catch_formal_parameter name: (identifier) @VAR)
(variable_declarator name: (identifier) @VAR)
(enhanced_for_statement name: (identifier) @VAR)
(resource name: (identifier) @VAR)
(instanceof_expression name: (identifier) @VAR)
(lambda_expression parameters: (identifier) @VAR)
(inferred_parameters (identifier) @VAR)

[(identifier) (type_identifier)] @name
(field_access object: (_) @owner field: (identifier) @foreign (#not-eq? @owner "this"))
(method_invocation object: (_) @owner name: (identifier) @foreign (#not-eq? @owner "this"))
(method_reference "::" (identifier) @foreign)
